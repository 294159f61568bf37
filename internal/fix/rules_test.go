package fix

import (
	"testing"

	"gpumem/internal/judge"
	"gpumem/internal/trace"
	"gpumem/internal/units"
)

func TestNoGradientThatIsUsedIsCut(t *testing.T) {
	checkScenes(t, map[string]scene{
		"a validation loop that shares its names with training": {
			files: `
for epoch in range(9):
    for x in train:
        loss = model(x).mean()
        loss.backward()
    for x in held_out:
        loss = model(x).mean()  # fails
        total += loss`,
			want: "+    with torch.no_grad():\n+        for x in held_out:",
		},
		"a frozen model, which keeps no graph": {
			files: "\nfor x in requests:\n    answer = model(x)  # fails", frozen: true, never: "no_grad",
		},
		"the same model before it is frozen": {
			files: "\nfor x in requests:\n    answer = model(x)  # fails", want: "no_grad",
		},
		"a function that training calls too": {
			files: `
def loss_of(x):
    return model(x).mean()  # fails
loss_of(a).backward()
score = loss_of(b)  # fails`,
			want: "+with torch.no_grad():\n+    score = loss_of(b)", never: "@torch.no_grad",
		},
		"a result that is added to the loss": {
			files: `
def penalty(x):
    return critic(x).mean()  # fails
extra = penalty(fake)  # fails
(loss + extra).backward()`,
			never: "no_grad",
		},
		"a result that is stored for the loss": {
			files: `
class Net:
    def look(self, x):
        self.features = self.body(x)  # fails
net.look(x)  # fails
net.features.sum().backward()`,
			never: "no_grad",
		},
		"a list of log-probabilities": {
			files: `
for t in range(99):
    saved.append(policy(state).log())  # fails
torch.stack(saved).dot(returns).backward()`,
			verdict: judge.Leak, never: "detach",
			variables: []trace.Value{container("saved", "list", units.MiB, withGraph(tensor("[...]")))},
		},
		"a step that a framework calls": {
			files: "\nclass Net:\n    def training_step(self, x):\n        return self(x).mean()  # fails",
			never: "no_grad",
		},
		"training that is called through a table": {
			files: "\ndef fit():\n    model(x).mean().backward()  # fails\nglobals()[name]()  # fails",
			never: "no_grad",
		},
		"a library's own loop": {
			files: "\nagent.learn(9)  # fails", never: "no_grad",
			networks: []trace.Network{{Name: "net", Running: true, Trained: true, Training: true}},
		},
		"features that a hook takes": {
			files: `
def take(module, inputs, output):
    features["last"] = output
layer.register_forward_hook(take)
model(x)  # fails
(other + features["last"].mean()).backward()`,
			never: "no_grad",
		},
		"features that a lambda takes": {
			files: "\nlayer.register_forward_hook(lambda m, i, o: taken.append(o))\nmodel(x)  # fails" +
				"\nsum(taken).backward()",
			never: "no_grad",
		},
		"a list that a function is given": {
			files: `
def act(kept):
    kept.append(policy(state))  # fails
for t in range(99):
    act(kept)  # fails
(value + sum(kept)).backward()`,
			verdict: judge.Leak, never: "same",
			variables: []trace.Value{container("kept", "list", 3*units.GiB, withGraph(tensor("[...]")))},
		},
		"a global that a function adds to": {
			files: `
def regularise():
    global extra
    extra += critic(x).mean()  # fails
regularise()  # fails
(loss + extra).backward()`,
			never: "no_grad",
		},
		"a function that is given the model": {
			files: `
def validate(model):
    model.eval()
    return model(x).mean()  # fails
model(y).backward()
print(validate(model))  # fails`,
			want: "+@torch.no_grad()",
		},
		"a product with no call in it": {
			files: "\ny = weights @ values  # fails\ny.sum().backward()", never: "no_grad",
		},
		"a sum in place": {files: "\nloss += scores * mask  # fails\nloss.backward()", never: "no_grad"},
		"a gradient of the input": {
			files: "\nscore = model(image).max()  # fails\nsaliency, = torch.autograd.grad(score, image)",
			never: "no_grad",
		},
		"a frozen network that gradients pass through": {
			files:    "\nvgg = build()\nloss = vgg(generator(x)).mean()  # fails\nloss.backward()",
			networks: []trace.Network{{Name: "vgg", Untrained: []string{""}}},
			want:     "+vgg.requires_grad_(False)", never: "torch.no_grad",
		},
		"a network that a later stage trains": {
			files:    "\nnet = build()\nnet(x).mean().backward()  # fails\nsecond = Adam(net.parameters())",
			networks: []trace.Network{{Name: "net", Untrained: []string{".body"}, Running: true}},
			never:    "requires_grad_",
		},
		"unused gradients that are clipped with the rest": {
			files:    "\nnet = build()\nnet(x).mean().backward()  # fails\nclip_grad_norm_(net.parameters(), 1)",
			networks: []trace.Network{{Name: "net", Untrained: []string{".body"}, Running: true, Trained: true}},
			offered:  "changed no_grad: Freeze net.body",
		},
		"a scaled sum": {
			files: "\nfor x in tasks:\n    total += model(x)  # fails\nscaler.scale(total / 8).backward()",
			want:  "+    scaler.scale(term / 8).backward()",
		},
		"a network that is updated by hand": {
			files: "\nnet = build()\nnet(x).mean().backward()  # fails\nfor p in net.parameters():" +
				"\n    p.data -= p.grad",
			networks: []trace.Network{{Name: "net", Untrained: []string{""}, Running: true}}, never: "requires_grad_",
		},
		"state that is carried over": {
			files: `
for x in chunks:
    y, state = model(x, state)  # fails
    y.sum().backward(retain_graph=True)`,
			verdict: judge.Leak, want: "changed release: Detach state", never: "same release",
			variables: []trace.Value{container("state", "tuple", units.MiB, withGraph(tensor("0")))},
		},
		"a graph that is retained for nothing": {
			files: "\nfor x in batches:\n    loss = model(x)  # fails\n    loss.backward(retain_graph=True)",
			want:  "same release: Drop retain_graph",
		},
		"a sum that waits for one backward pass": {
			files: `
total = 0
for x in tasks:
    total = total + model(x).mean()  # fails
total /= len(tasks)
total.backward()`,
			want: "+    (term / len(tasks)).backward()",
		},
		"a sum that waits for every fourth round": {
			files: `
for i, x in enumerate(data):
    total += model(x).mean()  # fails
    if i % 4 == 3:
        optimizer.zero_grad()
        (total / 4).backward()
        optimizer.step()
        total = 0`,
			want: "-        (total / 4).backward()\n         optimizer.step()\n         total = 0" +
				"\n+        optimizer.zero_grad()",
		},
		"state in the first step": {
			files: "\nfor x in chunks:\n    y, h = model(x, h)  # fails\n    y.sum().backward(retain_graph=True)",
			never: "same release", variables: []trace.Value{tensor("x", 64, 8)}, want: "Detach h",
		},
		"a recurrence that needs one backward pass": {
			files: `
for x in sequence:
    h = cell(x, h)  # fails
    total += h.mean()
total.backward()`,
			want: "+    h = torch.utils.checkpoint.checkpoint(cell, x, h, use_reentrant=False)", never: "each term",
		},
	})
}

func TestNoPartOfASplitBatchSeesAnothersValues(t *testing.T) {
	step := func(middle string) string {
		return "\nfor x, y in data:\n    out = model(x)  # fails" + middle + "\n    loss.backward()"
	}
	batch := []trace.Value{tensor("x", 64, 8), tensor("y", 64)}
	checkScenes(t, map[string]scene{
		"a target that is kept from the first round": {
			files:     step("\n    if old is None:\n        old = out.detach()\n    loss = distance(out, old)"),
			variables: batch, never: "Split",
		},
		"a target that is renewed now and then": {
			files:     step("\n    if is_due:\n        old = out.detach()\n    loss = distance(out, old)"),
			variables: batch, never: "Split",
		},
		"an input that its result replaces": {
			files:     "\nfor x, y in data:\n    x = model(x)  # fails\n    error(x, y).backward()",
			variables: batch, never: "Split",
		},
		"a target that is kept in a table": {
			files:     step("\n    loss = distance(out, state['old'])\n    state['old'] = out.detach()"),
			variables: batch, never: "Split",
		},
		"a table that is only written": {
			files:     step("\n    loss = error(out, y)\n    log['phase'] = 'train'"),
			variables: batch, want: "Split",
		},
		"a term that is set and read under one condition": {
			files: step("\n    if use_aux:\n        aux = size(out)\n    loss = error(out, y)" +
				"\n    if use_aux:\n        loss = loss + aux"),
			variables: batch, want: "Split",
		},
		"a choice of loss that ends in an error": {
			files:     step("\n    if smooth:\n        loss = soft(out, y)\n    else:\n        raise ValueError"),
			variables: batch, want: "Split",
		},
		"a loss that either branch sets": {
			files:     step("\n    if smooth:\n        loss = soft(out, y)\n    else:\n        loss = hard(out, y)"),
			variables: batch, want: "Split",
		},
		"a loss that is built up within the step": {
			files:     step("\n    with autocast():\n        loss = error(out, y)\n    loss = loss + size(out)"),
			variables: batch, want: "Split",
		},
	})
}

func TestKeyValueCachesAreNotMovedAsTensorsAre(t *testing.T) {
	const server = "\nfor user, ids in requests:\n    kept[user] = model(ids)[1]  # fails"
	kept := []trace.Holder{{Name: "kept", Kind: trace.Collection, Count: 900, Bytes: 6 * units.GiB}}
	checkScenes(t, map[string]scene{
		"tensors": {files: server, verdict: judge.Leak, inference: true, holders: kept, want: "kept on the CPU"},
		"caches":  {files: server, verdict: judge.Leak, inference: true, holders: kept, caches: true, never: "CPU"},
	})
}

func TestNoWorkIsCut(t *testing.T) {
	const step = "\n    model(x).mean().backward()  # fails\n    optimizer.step()"
	checkScenes(t, map[string]scene{
		"batches that are drawn": {
			files:     "\nBATCH = 64\nfor step in range(9):\n    x = torch.randn(BATCH, 8)" + step,
			variables: []trace.Value{tensor("x", 64, 8)}, want: "+    for x_part in x.chunk(4):",
			offered: "+BATCH = 16\n+for step in range(36):",
		},
		"steps that are worked out from the batch": {
			files: "\nBATCH = 64\nsteps = 4096 // BATCH\nfor step in range(steps):" +
				"\n    x = torch.randn(BATCH, 8)" + step,
			want: "+BATCH = 16\n steps",
		},
		"a loop that counts by hand": {
			files: "\nBATCH = 64\nwhile i < n:\n    model(x[i:i + BATCH])  # fails\n    i += BATCH",
			want:  "same batch: Lower BATCH", inference: true,
		},
		"a graph that a second backward pass needs": {
			files: `
for real in data:
    fake = G(real)  # fails
    (D(fake.detach()) - D(real)).mean().backward()
    critic.step()
    D(fake).mean().backward()`,
			variables: []trace.Value{tensor("real", 64, 8)}, never: "Split",
		},
		"data that is sized by the batch": {
			files: "\nBATCH = 64\ndata = load(9 * BATCH)\nfor x in data.split(BATCH):" + step, never: "+BATCH",
		},
		"a limit on steps": {
			files: "\nfor x in DataLoader(data, 64):" + step + "\n    if done():\n        break", never: "Lower",
		},
		"a Trainer with max_steps": {
			files: `
args = TrainingArguments(per_device_train_batch_size=8, per_device_eval_batch_size=8, max_steps=9)
trainer = Trainer(model, args)
trainer.train()  # fails`,
			want: "(per_device_train_batch_size=2, per_device_eval_batch_size=8, " +
				"max_steps=9, gradient_accumulation_steps=4)",
			never: "changed batch",
		},
		"a whole pass over the data": {
			files: "\nfor x in DataLoader(data, 64):" + step, want: "changed batch: Lower batch_size from 64 to 16",
		},
		"accumulation beside BatchNorm": {
			files: "\nloader = DataLoader(data, 64)\nL.Trainer().fit(net, loader)  # fails", never: "equivalent",
			networks: []trace.Network{{Name: "net", BatchNorm: true}}, offered: "Trainer(accumulate_grad_batches=4)",
		},
		"windows of a text": {
			files:     "\nN = 4096\nfor i in range(0, ids.size(1), N):\n    model(ids[:, i:i + N])  # fails",
			inference: true, never: "Lower",
		},
		"a sum of each batch's mean": {
			files:     "\nfor x in data.split(64):\n    total += model(x).mean().item()  # fails\nprint(total)",
			inference: true, want: "changed batch",
		},
		"sampling": {
			files:     "\nfor x in prompts.split(64):\n    model.generate(x, do_sample=True)  # fails",
			inference: true, want: "equivalent batch",
		},
		"a batch that training shares": {
			files: `
N = 64
for x in DataLoader(train, N):
    model(x).backward()
for x in DataLoader(held_out, N):
    model(x)  # fails`,
			inference: true, want: "+for x in DataLoader(held_out, max(N // 4, 1)):",
		},
	})
}

func TestOnlyWhatIsNeverReadAgainIsDropped(t *testing.T) {
	teacher := []trace.Value{container("teacher", "module", 5*units.GiB)}
	runs := []trace.Value{container("runs", "list", 6*units.GiB, container("[...]", "dict", units.GiB,
		container("model", "module", units.GiB), container("optimizer", "optimizer", units.GiB)))}
	const sweep = "\nfor rate in rates:\n    train(model)  # fails" +
		"\n    runs.append({\"model\": model, \"optimizer\": opt})"
	const first = "\nteacher = build()\nlabels = teacher(x)\nstudent(x).backward()  # fails\n"
	checkScenes(t, map[string]scene{
		"a model of an earlier stage": {
			files: first, variables: teacher, want: " labels = teacher(x)\n+del teacher\n",
		},
		"one that is used again": {files: first + "save(teacher)", variables: teacher, never: "Let go"},
		"one that a function reads": {
			files: first + "def f():\n    return teacher", variables: teacher, never: "Let go",
		},
		"one that the next round reads": {
			files:     "\nteacher = build()\nfor x in data:\n    y = teacher(x)\n    student(y).backward()  # fails",
			variables: teacher, never: "Let go",
		},
		"the last round's": {
			files:     "\nfor name in names:\n    teacher = build(name)  # fails\n    teacher(x).backward()",
			variables: teacher, offered: "+    teacher = None\n",
		},
		"a sweep's optimizers": {
			files: sweep + "\nsave(runs[0][\"model\"])", verdict: judge.Leak, variables: runs, inference: true,
			want: `+    runs.append({"model": model.cpu()})`,
		},
		"a sweep that is saved whole": {
			files: sweep + "\ntorch.save(runs, path)", verdict: judge.Leak, variables: runs, inference: true,
			want: `+    runs.append({"model": model.cpu(), "optimizer": opt})`,
		},
		"a checkpoint": {
			files: "\nstate = torch.load(path)  # fails\nmodel.load_state_dict(state[\"model\"])", inference: true,
			want: `+state = torch.load(path, map_location="cpu")`,
		},
		"data that is read by the batch": {
			files:     "\ndata = load().to(device)  # fails\nfor i in range(len(data)):\n    model(data[i])",
			inference: true,
			want: "+data = load()  # fails\n for i in range(len(data)):\n-    model(data[i])" +
				"\n+    model(data[i].cuda())",
		},
		"data that is read whole": {
			files: "\ndata = load().to(device)  # fails\nmodel(data[0] - data.mean())", inference: true, never: "CPU",
		},
		"a model that is converted late": {
			files: "\nmodel = Net().to(device).half()  # fails", inference: true,
			want: "+model = Net().half().to(device)",
		},
		"a tensor that is joined to itself": {
			files:   "\nfor x in data:\n    seen = torch.cat([seen, model(x)])  # fails",
			verdict: judge.Leak, inference: true, want: "torch.cat([seen.detach().cpu(), model(x).detach().cpu()])",
		},
		"a replay buffer": {
			files: `
for state in play():
    buffer.append(state)
    q(torch.stack(random.sample(buffer, 8))).mean().backward()  # fails`,
			verdict: judge.Leak, want: "+    q(torch.stack(random.sample(buffer, 8)).cuda())",
			variables: []trace.Value{container("buffer", "deque", 6*units.GiB, tensor("[...]"))},
		},
		"errors that are kept": {
			files: "\ntry:\n    model(x)  # fails\nexcept ValueError as error:" +
				"\n    errors.append((x.shape, error))",
			holders: []trace.Holder{{Name: "errors", Kind: trace.Tracebacks}}, inference: true,
			want: "(x.shape, error.with_traceback(None))",
		},
		"a cap of the job's own": {
			files:   "\ntorch.cuda.set_per_process_memory_fraction(0.2)\nmodel(x)  # fails",
			verdict: judge.Limit, want: "-torch.cuda.set_per_process_memory_fraction(0.2)\n model",
		},
		"a file of data": {files: "\ndata = torch.load(path)  # fails\nmodel(data)", inference: true, never: "cpu"},
	})
}

func TestAnOperationIsRewrittenOnlyAsItsEqual(t *testing.T) {
	const attend = "\ndef forward(self, q, k, v):\n    s = q @ k.transpose(-2, -1) / 8  # fails\n"
	checkScenes(t, map[string]scene{
		"attention": {
			files: attend + "    return s.softmax(-1) @ v",
			want:  "scaled_dot_product_attention(q, k, v, scale=1.0 / 8)",
		},
		"attention by einsum": {
			files: `
def forward(self, q, k, v):
    s = einsum("b h i d, b h j d -> b h i j", q, k) * self.scale + bias  # fails
    return einsum("b h i j, b h j d -> b h i d", s.softmax(dim=-1), v)`,
			want: "attn_mask=bias.to(v.dtype),\n+        scale=self.scale,",
		},
		"attention with dropout": {
			files:   attend + "    return F.dropout(s.softmax(-1), 0.1, self.training) @ v",
			offered: "equivalent other",
		},
		"weights that are returned": {
			files: attend + "    w = s.softmax(-1)\n    return w @ v, w", never: "scaled_dot",
		},
		"scores that are capped": {files: attend + "    return s.tanh().softmax(-1) @ v", never: "scaled_dot"},
		"a softmax over queries": {files: attend + "    return s.softmax(-2) @ v", never: "scaled_dot"},
		"the best of each row": {
			files: "\nscores = queries @ keys.T  # fails\nbest = (scores / 2).argmax(dim=1)", inference: true,
			want: "+blocks = [((rows @ keys.T) / 2).argmax(dim=1) for rows in queries.chunk(32)]",
		},
		"the best of each column": {
			files: "\nscores = queries @ keys.T  # fails\nbest = scores.argmax(dim=0)", inference: true,
			never: "chunk",
		},
		"a matrix that is read twice": {
			files: "\nd = torch.cdist(x, x)  # fails\nd.fill_diagonal_(9)\nbest = d.argmin(1)", inference: true,
			never: "chunk",
		},
		"shifted logits": {
			files: `
head = nn.Linear(8, V)
logits = head(body(ids))
loss = F.cross_entropy(logits[:, :-1].reshape(-1, V), ids[:, 1:].reshape(-1))  # fails
loss.backward()`,
			want: "chunked_cross_entropy(head, body(ids)[:, :-1], ids[:, 1:].reshape(-1))",
		},
		"a weighted loss": {
			files: "\nF.cross_entropy(logits.view(-1, V), y, weight=w).backward()  # fails", never: "chunked",
		},
	})
}

func TestOnlyTheJobsOwnFilesAreEdited(t *testing.T) {
	checkScenes(t, map[string]scene{
		"an installed package": {
			files:     "\nimport lib\n== .venv/lib/site-packages/lib.py" + scoring("", "64"),
			inference: true, never: "+++",
		},
		"two statements on one line": {files: "\nx = load(); score = model(x)  # fails", never: "no_grad"},
		"words that a shell would read": {
			files: scoring("", "args.size"), command: "python train.py $(reboot) --size 64 'a;b", inference: true,
			want: `$ python train.py '$(reboot)' --size 16 ''"'"'a;b'`,
		},
	})
}
