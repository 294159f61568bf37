package cause

import (
	"slices"

	"gpumem/internal/evidence"
	"gpumem/internal/lazy"
	"gpumem/internal/measure/timeline"
	"gpumem/internal/measure/workload"
	"gpumem/internal/trace/stack"
)

var (
	attentionName = lazy.Compile(`(?i)attention|attend|(^|[^a-z])att?n?s?([^a-z]|$)|Attn|(^|[^a-z])(mha|msa|qk)`)
	softmaxCall   = lazy.Compile(`softmax\s*\(`)
	// scoresProduct multiplies queries by keys.
	scoresProduct = lazy.Compile(`(@|matmul|bmm).*(transpose\(|\.m?T\b|permute\()|einsum\(`)
)

// attention finds scores that are held for every pair of positions.
func (s *search) attention() []evidence.Cause {
	if scores := s.liveWith(stack.WrittenAttention); len(scores) > 0 {
		return s.withScores(evidence.EagerAttention, scores, true)
	}
	softmaxes := s.liveWhere(func(block *timeline.Block) bool {
		info := s.info(block)
		return info.Has(stack.ModuleCall) && (info.Has(stack.Softmax) || softmaxCall().MatchString(s.ownSource(info)))
	})
	if len(softmaxes) == 0 {
		softmaxes = s.liveWhere(s.isScoresProduct)
	}
	if len(softmaxes) == 0 {
		return nil
	}
	largest := s.atLargest("", softmaxes).Site
	softmaxes = slices.DeleteFunc(softmaxes, func(b *timeline.Block) bool { return s.info(b).Site != largest })
	info := s.info(softmaxes[0])
	switch {
	case info.Has(stack.MultiheadAttention):
		return s.withScores(evidence.AttentionWeights, softmaxes, true)
	case largest.Library != stack.Frame{} && s.isNamedAttention(info):
		return s.withScores(evidence.EagerAttention, softmaxes, true)
	case largest.Library != stack.Frame{} || len(s.stacks.UserCalls(softmaxes[0].Stack)) == 0:
		return nil
	case s.isNamedAttention(info):
		return s.withScores(evidence.WrittenAttention, softmaxes, true)
	case s.isInEachLayer(softmaxes):
		return s.withScores(evidence.WrittenAttention, softmaxes, false)
	}
	return nil
}

// ownSource is the text of a site that makes its request itself, and not through a layer or a library.
func (s *search) ownSource(info *stack.Info) string {
	if info.Site.Library != (stack.Frame{}) || info.Has(stack.Linear|stack.Convolution) {
		return ""
	}
	return info.Site.Source
}

// isScoresProduct holds for a product that failed before its softmax was reached.
func (s *search) isScoresProduct(block *timeline.Block) bool {
	info := s.info(block)
	return int(block.Born) == s.moment && scoresProduct().MatchString(s.ownSource(info)) && s.isNamedAttention(info)
}

func (s *search) isNamedAttention(info *stack.Info) bool {
	site := info.Site
	names := []string{site.Module, site.Library.Function}
	if site.Library == (stack.Frame{}) {
		names = []string{site.Source, site.Function, s.stacks.ClassAt(site.Frame)}
	}
	return slices.ContainsFunc(names, attentionName().MatchString)
}

// isInEachLayer reports whether one step has taken a softmax of one size again and again. That of a model's output
// comes once.
func (s *search) isInEachLayer(softmaxes []*timeline.Block) bool {
	first, last := softmaxes[0], softmaxes[len(softmaxes)-1]
	return len(softmaxes) > 2 && first.Requested == last.Requested && s.StepOf(first.Born) == s.StepOf(last.Born)
}

// withScores makes a cause of some softmaxes, and of what their function makes of about their size: the scores before
// and after a mask, a dropout or a cast.
func (s *search) withScores(kind evidence.CauseKind, softmaxes []*timeline.Block, sure bool) []evidence.Cause {
	// A mask has one byte for each score of four.
	const widestCast = 4
	cause := s.atLargest(kind, softmaxes)
	var largest int64
	for _, block := range softmaxes {
		largest = max(largest, block.Requested)
	}
	isScores := func(id stack.ID, size int64) bool {
		info := s.stacks.Info(id)
		return size >= largest/widestCast && !info.Has(stack.Linear) && inOneFunction(info.Site, cause.Site)
	}
	cause.Sure = sure
	cause.Bytes = bytesOf(s.liveWhere(func(b *timeline.Block) bool { return isScores(b.Stack, b.Requested) }))
	cause.Effect = s.effectWithout(func(t *workload.Tensor) bool { return isScores(t.Stack, t.Size) })
	return []evidence.Cause{cause}
}

func inOneFunction(a, b stack.Site) bool {
	return a.File == b.File && a.Function == b.Function &&
		a.Library.File == b.Library.File && a.Library.Function == b.Library.Function
}

// largeLogits finds a loss over many classes. It keeps a tensor of the logits' size, and its gradient makes more.
func (s *search) largeLogits() []evidence.Cause {
	ofLoss := s.liveWhere(func(block *timeline.Block) bool {
		return s.info(block).Has(stack.Loss) && s.kindOf(block) != evidence.Kept
	})
	if len(ofLoss) == 0 {
		return nil
	}
	cause := s.atLargest(evidence.LargeLogits, ofLoss)
	cause.Effect = s.effectWithout(func(t *workload.Tensor) bool { return s.stacks.Info(t.Stack).Has(stack.Loss) })
	return []evidence.Cause{cause}
}

// optimizerTemporaries finds a step that peaks in its optimizer's update.
func (s *search) optimizerTemporaries() []evidence.Cause {
	ofOptimizer, effect := s.liveWith(stack.Optimizer), s.effectWithout(workload.IsUpdateTemporary)
	if len(ofOptimizer) == 0 || effect.Saves == 0 {
		return nil
	}
	cause := s.atLargest(evidence.OptimizerTemporaries, ofOptimizer)
	temporaries := slices.DeleteFunc(ofOptimizer, func(block *timeline.Block) bool {
		return s.kindOf(block) != evidence.Temporaries
	})
	cause.Bytes, cause.Effect, cause.Algorithm = bytesOf(temporaries), effect, s.failure.Step.Algorithm()
	return []evidence.Cause{cause}
}
