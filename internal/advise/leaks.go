package advise

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/readings"
	"gpumem/internal/judge"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

// holderRemedies go by how the holder keeps its tensors. They are sentences, since only the job's source has the
// names that a line would need.
var holderRemedies = []struct {
	kind   trace.HolderKind
	remedy *Remedy
}{
	{trace.Collection, Keeping(Release,
		"Empty `{holder}` when its tensors have been used, or store each off the GPU, with .detach().cpu().")},
	{trace.Views, Keeping(Release,
		"Each view in `{holder}` keeps its whole tensor. Store a copy of just that part, with .clone().")},
	{trace.Graphs, Keeping(Release, "Each tensor in `{holder}` keeps its autograd graph. Unless a backward pass needs "+
		"that, store it with .detach().cpu(), or with .item() if it is one number.")},
	{trace.Sum, Keeping(Release, "`{holder}` adds up tensors, and so keeps every term's graph. Unless a backward pass "+
		"needs that, add plain numbers, with .item().")},
	{trace.Cache, Keeping(Release,
		"Give the cache of `{holder}` a small maxsize, or call {holder}.cache_clear() now and then.")},
	{trace.Tracebacks, Keeping(Release,
		"Each exception in `{holder}` keeps its frames, and their tensors. Store its text instead, with repr().")},
	{trace.Garbage, Keeping(Release, "The tensors are in objects that refer to themselves, which only the collector "+
		"frees. Break the cycle, or collect after each step:", edit.Statement("import gc; gc.collect()"))},
	{trace.OneTensor, Keeping(Release, "`{holder}` is joined to itself each step. Gather the parts in a list, each "+
		"with .detach().cpu(), and join them once.")},
}

var (
	dropGraphInInference = Keeping(Release, "An output or a loss is kept with its whole autograd graph. Run the model "+
		"under torch.no_grad(), or keep only the number, with .item().")
	dropGraph = Keeping(Release, "An output or a loss is kept with its whole autograd graph. Unless a backward pass "+
		"needs that, keep the number, with .item(), or a copy, with .detach(). Evaluate under torch.no_grad().")
	dropResults = Keeping(Release, "It builds up during evaluation. Run that loop under torch.no_grad(), and keep "+
		"each result as a number, with .item(), or off the GPU, with .cpu().")
	dropCaches = Keeping(Release, "The key-value cache of every request is kept. Drop each when its session ends, or "+
		"keep only the last few, and run a session's whole text again if it returns.")
	findHolder = Keeping(Release, "Find what keeps the tensors from {line}: a list, a dict or a logger. Drop them, or "+
		"keep them off the GPU, with .detach().cpu().")
)

func risesInEvaluation(c *Case) bool {
	return c.Series != nil && c.Series.Scope == readings.InEvaluation
}

func leakRules(leaks Condition) (rules []Rule) {
	for _, held := range holderRemedies {
		rules = append(rules, Rule{When: heldIn(held.kind), Offer: held.remedy, Values: holderName})
	}
	rules = append(rules, Only(holderUnknown, []Rule{
		{When: All(keepsGraph, Not(Shows(stack.Backward))), Offer: dropGraphInInference},
		{When: All(keepsGraph, Shows(stack.Backward)), Offer: dropGraph},
		{When: risesInEvaluation, Offer: dropResults},
		{When: All(Not(keepsGraph), Not(risesInEvaluation)), Offer: findHolder, Values: SiteOf(judge.LeakCode)},
	})...)
	// A cache is an object, and cannot be moved or copied as a tensor can.
	rules = append([]Rule{{When: keepsCaches, Offer: dropCaches}}, Only(Not(keepsCaches), rules)...)
	// A framework that joins its evaluation outputs has a trap for that.
	return Only(All(leaks, InPyTorch, Not(At(stack.EvalOutputConcat), leakHasACause)), rules)
}

// holder returns what keeps the largest leak that has a known holder, or nil.
func holder(c *Case) *trace.Holder {
	for _, finding := range c.Findings {
		if finding.Keeper != nil {
			return finding.Keeper
		}
	}
	return nil
}

func holderUnknown(c *Case) bool { return holder(c) == nil }

func heldIn(kind trace.HolderKind) Condition {
	return func(c *Case) bool { return holder(c) != nil && holder(c).Kind == kind }
}

func holderName(c *Case) Values { return Values{"holder": holder(c).Name} }

func keepsGraph(c *Case) bool { return c.History != nil && c.History.KeepsGraph }

func keepsCaches(c *Case) bool { return c.History.KeepsCaches() }
