package cause

import (
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/lazy"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/measure/workload"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

const (
	// leastInAPile is how many live graphs of one line are too many. The last step's can overlap this one's.
	leastInAPile = 3
	// Without gradients, a call leaves fewer tensors than leastLeftByAGraph, and holds fewer than leastInARunningGraph.
	leastLeftByAGraph, leastInARunningGraph = 9, 20
	// mostCompared bounds the callers that are each held against all the others.
	mostCompared = 16
)

var (
	// inferenceName is a function that only uses a model.
	inferenceName = lazy.Compile(`(?i)(^|_)(eval(uat\w+)?|val(id(at\w+)?)?|test|predict\w*|infer(ence)?|` +
		`sampl(e|es|ing)|generate|embed|extract|preview|translate|transcribe)(_|$)`)
	// frozenName is a model that is not trained.
	frozenName = lazy.Compile(`(?i)(^|[^a-z])(ref|reference|teacher|frozen|ema|` +
		`(target|old)_?(net|network|model|policy|q|critic|encoder))([^a-z]|$)`)
	keepsGraphArgument = lazy.Compile(`(retain|create)_graph\s*=\s*True`)
)

// graphs finds autograd graphs that are kept for nothing, or for too long.
func (s *search) graphs() []evidence.Cause {
	callers := s.callers()
	holding := slices.DeleteFunc(slices.Clone(callers), func(c *caller) bool {
		return len(c.graphs) == 0 || s.stacks.Info(c.stack).Has(stack.Generating) // which turns gradients off itself
	})
	if len(holding) == 0 {
		return nil
	}
	training := slices.DeleteFunc(callers, func(c *caller) bool { return c.trainedBy == nil })
	piled := slices.DeleteFunc(slices.Clone(holding), func(c *caller) bool { return len(c.graphs) < leastInAPile })
	if len(piled) > 0 {
		return s.piledGraphs(piled, training)
	}
	deep := slices.DeleteFunc(holding, func(c *caller) bool { return !s.isDeep(c) })
	deep = deep[:min(len(deep), mostCompared)]
	if frozen := s.frozenModel(deep); frozen != nil {
		return frozen
	}
	return s.unusedGraph(deep, training)
}

// isDeep reports whether a caller's one call holds too many tensors for anything but a graph.
func (s *search) isDeep(c *caller) bool {
	if len(c.graphs) == 1 && s.isRunning(c) && !s.scene.GradientsInEval {
		return c.graphs[0].kept >= leastInARunningGraph
	}
	return c.graphs[0].kept >= leastLeftByAGraph
}

func (s *search) isRunning(c *caller) bool {
	return s.failure != nil && s.Info(s.moment).Outer == s.stacks.Info(c.stack).Outer
}

// piledGraphs tells why the graphs of a loop pile up, by the backward passes that ran meanwhile.
func (s *search) piledGraphs(piled, training []*caller) []evidence.Cause {
	largest, someTrain := piled[0], len(training) > 0
	pile := s.at("", largest.stack, s.apartFrom(training, largest))
	pile.Count = len(largest.graphs)
	for _, c := range piled {
		pile.Bytes += c.bytes
	}
	if s.variablesHold(pile.Bytes) {
		return nil
	}
	as := func(kind evidence.CauseKind, sure bool) evidence.Cause {
		cause := pile
		cause.Kind, cause.Sure = kind, sure
		return cause
	}
	// No trace shows whether the terms of a sum are independent.
	late := func() []evidence.Cause {
		if !s.makesScalarsBetween(largest.graphs) {
			return nil
		}
		return []evidence.Cause{as(evidence.LateBackward, false)}
	}
	since, inner := s.passesSince(largest.graphs[0].last)
	trains := largest.trainedBy != nil
	switch {
	case len(since) >= leastInAPile-1 && trains:
		return nil // backward passes free most of its graphs, and the rest are skipped steps or kept outputs
	case len(since) >= leastInAPile-1:
		backward := s.stacks.Info(since[len(since)-1].Stack).Site
		isAsked := keepsGraphArgument().MatchString(backward.Source)
		if someTrain && !isAsked {
			return []evidence.Cause{as(evidence.NoBackward, true)}
		}
		pile.Backward = backward
		if backwardLengthens(since) {
			return []evidence.Cause{as(evidence.CarriedState, true)}
		}
		return []evidence.Cause{as(evidence.RetainedGraph, isAsked)}
	case trains:
		pile.Backward = s.stacks.Info(largest.trainedBy.Stack).Site
		return late()
	case len(inner) > 0 && s.infers(largest):
		return nil // the gradients are used, as in guidance or an attack
	case len(inner) > 0:
		return late()
	case s.infers(largest):
		return []evidence.Cause{as(evidence.NoBackward, !s.trainsLater())}
	case someTrain:
		return []evidence.Cause{as(evidence.NoBackward, false)}
	case s.stacks.Info(largest.stack).Has(stack.Training):
		return late()
	case s.trainsLater() && late() == nil:
		return nil
	case s.trainsLater():
		return append(late(), as(evidence.NoBackward, false))
	}
	return append([]evidence.Cause{as(evidence.NoBackward, false)}, late()...)
}

// makesScalarsBetween reports whether a loop works out a number, such as a loss, among its calls of the model. One that
// does not is a single pass, through layers or through time.
func (s *search) makesScalarsBetween(graphs []call) bool {
	const largestScalar = 8 // bytes
	from, to := graphs[0].first, graphs[len(graphs)-1].first
	return slices.ContainsFunc(s.Blocks, func(block timeline.Block) bool {
		info := s.info(&block)
		isOutside := !info.Has(stack.ModuleCall) || info.Has(stack.Loss)
		return from < block.Born && block.Born < to && isOutside && 0 < block.Requested &&
			block.Requested <= largestScalar
	})
}

// apartFrom returns a caller's frames, from the first that is named for inference, or else that others do not run
// through too. An edit to a helper that training shares would cut its gradients.
func (s *search) apartFrom(others []*caller, c *caller) []stack.Frame {
	path := s.stacks.ModelCallers(c.stack)
	path = path[max(slices.IndexFunc(path, isNamedForInference), 0):]
	isShared := func(other *caller) bool {
		return other != c && slices.Contains(s.stacks.ModelCallers(other.stack), path[0])
	}
	for len(path) > 1 && slices.ContainsFunc(others, isShared) {
		path = path[1:]
	}
	return path
}

// variablesHold reports whether the census found most of some bytes in one variable. A graph's tensors are in none.
func (s *search) variablesHold(bytes int64) bool {
	return slices.ContainsFunc(s.Recording.Inside.Holders, func(h trace.Holder) bool {
		return (h.Kind == trace.Collection || h.Kind == trace.Views || h.Kind == trace.Cache) && h.Bytes > bytes/2
	})
}

// backwardLengthens reports whether each backward pass goes further back than the one before. The last may have failed.
func backwardLengthens(passes []timeline.BackwardPass) bool {
	whole := passes[:len(passes)-1]
	for i := 1; i < len(whole); i++ {
		if whole[i].Last-whole[i].First <= whole[i-1].Last-whole[i-1].First {
			return false
		}
	}
	return len(whole) >= 2
}

// infers reports whether a caller only uses its model, by its functions' names or by the model's mode.
func (s *search) infers(c *caller) bool {
	// A model may be put in eval mode to freeze its batch norms, and still be trained.
	inEvalMode := s.isRunning(c) && s.scene.GradientsInEval && !s.stacks.Info(c.stack).Has(stack.Training)
	return inEvalMode || s.isCalledToInfer(c)
}

func (s *search) isCalledToInfer(c *caller) bool {
	return s.stacks.Info(c.stack).Has(stack.Evaluating) ||
		slices.ContainsFunc(s.stacks.ModelCallers(c.stack), isNamedForInference)
}

func isNamedForInference(frame stack.Frame) bool { return inferenceName().MatchString(frame.Function) }

// trainsLater reports whether a backward pass may yet use what is sampled: the job has an optimizer that has not been
// seen to train anything.
func (s *search) trainsLater() bool {
	return s.Recording.Inside.Optimizer != "" && len(s.BackwardPasses()) == 0
}

// unusedGraph finds a single pass of inference that keeps its graph.
func (s *search) unusedGraph(deep, training []*caller) []evidence.Cause {
	for _, c := range deep {
		since, inner := s.passesSince(c.graphs[0].first)
		if c.trainedBy != nil || len(since)+len(inner) > 0 || !s.infers(c) || s.variablesHold(c.bytes) {
			continue
		}
		cause := s.at(evidence.NoBackward, c.stack, s.apartFrom(training, c))
		cause.Bytes, cause.Count, cause.Sure, cause.Effect = c.bytes, len(c.graphs), !s.trainsLater(), s.withoutGraph(c)
		if s.Recording.Inside.Optimizer != "" && !s.isCalledToInfer(c) {
			// Eval mode in a job that trains may be a teacher, or a perceptual loss whose gradients are used.
			cause.Kind, cause.Sure = evidence.FrozenModel, false
		}
		return []evidence.Cause{cause}
	}
	return nil
}

// frozenModel finds, among the graphs of one step, that of a model which seems not to be trained: by its name, or
// because the job made a copy of its model and runs two.
func (s *search) frozenModel(deep []*caller) []evidence.Cause {
	if len(deep) < 2 {
		return nil
	}
	named := slices.IndexFunc(deep, func(c *caller) bool { return s.isNamedFrozen(s.ownPath(c, deep)) })
	var frozen *caller
	switch {
	case named >= 0:
		frozen = deep[named]
	case len(deep) == 2 && len(s.liveWith(stack.Copying)) > 0 && s.runSameLayers(deep[0], deep[1]):
		frozen = slices.MaxFunc(deep, func(a, b *caller) int { return int(a.graphs[0].first - b.graphs[0].first) })
	default:
		return nil
	}
	// The line to edit is the outermost that the other calls do not share.
	callers := s.stacks.ModelCallers(frozen.stack)
	cause := s.at(evidence.FrozenModel, frozen.stack, callers[max(len(s.ownPath(frozen, deep))-1, 0):])
	cause.Bytes, cause.Count, cause.Effect = frozen.bytes, len(frozen.graphs), s.withoutGraph(frozen)
	return []evidence.Cause{cause}
}

// ownPath returns a caller's frames, from the model's call out to where its path joins another's.
func (s *search) ownPath(c *caller, all []*caller) []stack.Frame {
	path, shared := s.stacks.ModelCallers(c.stack), 0
	for _, other := range all {
		theirs, same := s.stacks.ModelCallers(other.stack), 0
		for same < min(len(path), len(theirs)) && path[len(path)-1-same] == theirs[len(theirs)-1-same] {
			same++
		}
		if other != c {
			shared = max(shared, same)
		}
	}
	return path[:len(path)-shared]
}

func (s *search) isNamedFrozen(path []stack.Frame) bool {
	return slices.ContainsFunc(path, func(frame stack.Frame) bool {
		return frozenName().MatchString(s.stacks.SiteAt(frame).Source)
	})
}

// runSameLayers reports whether two callers' models begin at one line of one class.
func (s *search) runSameLayers(a, b *caller) bool {
	return s.stacks.Calls(a.stack)[0] == s.stacks.Calls(b.stack)[0]
}

func (s *search) withoutGraph(c *caller) evidence.Effect {
	path := s.stacks.Info(c.stack).Outer
	return s.effectWithout(func(t *workload.Tensor) bool {
		return t.Kind == evidence.Activations && s.stacks.Info(t.Stack).Outer == path
	})
}
