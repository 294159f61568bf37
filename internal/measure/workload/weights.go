package workload

import (
	"slices"

	"gpumem/internal/measure/timeline"
	"gpumem/internal/trace/stack"
)

// model is what a timeline shows of where its weights come from.
type model struct {
	// makesWeights is indexed by stack.
	makesWeights []bool
	weightSizes  map[int64]bool
	// firstWeight is when the model began to be made, or the start if the trace does not show that.
	// firstCall is when it first ran, or Never.
	firstWeight, firstCall int32
}

// isWeightSized holds for any size when the trace shows no weights.
func (m *model) isWeightSized(size int64) bool { return len(m.weightSizes) == 0 || m.weightSizes[size] }

func findModel(t *timeline.Timeline) model {
	m := model{
		makesWeights: stacksOfWeights(t), weightSizes: map[int64]bool{},
		firstWeight: timeline.Start, firstCall: timeline.Never,
	}
	for i := range t.Blocks {
		block := &t.Blocks[i]
		if m.firstCall == timeline.Never && t.Recording.Stacks.Info(block.Stack).Has(inModel) {
			m.firstCall = block.Born
		}
		if !m.makesWeights[block.Stack] {
			continue
		}
		if len(m.weightSizes) == 0 {
			m.firstWeight = block.Born
		}
		m.weightSizes[block.Requested] = true
	}
	return m
}

func stacksOfWeights(t *timeline.Timeline) []bool {
	table := t.Recording.Stacks
	makes := make([]bool, table.Len())
	own := ownLayers{Timeline: t}
	for id := range makes {
		info := table.Info(stack.ID(id))
		builds := info.Has(stack.Setup) && !info.Has(stack.OptimizerInit|stack.CheckpointLoad)
		makes[id] = builds || own.build(stack.ID(id))
	}
	if t.Shows(stack.CheckpointLoad) && !checkpointIsACopy(t, makes) {
		for id := range makes {
			makes[id] = makes[id] || table.Info(stack.ID(id)).Has(stack.CheckpointLoad)
		}
	}
	return makes
}

// checkpointIsACopy reports whether most of what torch.load brought has the sizes of weights that were built as well,
// and stayed. If not, the loaded tensors are the model.
func checkpointIsACopy(t *timeline.Timeline, makesWeights []bool) bool {
	built, last := map[int64]bool{}, t.LastRequest()
	for i := range t.Blocks {
		if block := &t.Blocks[i]; makesWeights[block.Stack] && block.LiveAt(last) {
			built[block.Requested] = true
		}
	}
	var loaded, copied int64
	for i := range t.Blocks {
		block := &t.Blocks[i]
		if !t.Recording.Stacks.Info(block.Stack).Has(stack.CheckpointLoad) {
			continue
		}
		loaded += block.Requested
		if built[block.Requested] {
			copied += block.Requested
		}
	}
	return copied > loaded/2
}

// ownLayers knows the layers that make their own nn.Parameters, and so have no frame of torch.nn in their stacks.
type ownLayers struct {
	*timeline.Timeline
	// layerFiles define a forward method that ran, and trained has the stacks whose every size has had a gradient.
	// Both are filled when first asked for.
	layerFiles map[string]bool
	trained    map[stack.ID]bool
}

// build reports whether a stack is a layer's constructor. A data set's or a replay buffer's is not.
func (o *ownLayers) build(id stack.ID) bool {
	const atWork = inModel | stack.Backward | stack.Optimizer | stack.KVCache | stack.CheckpointLoad
	info := o.Recording.Stacks.Info(id)
	if !info.Has(stack.Constructor) || info.Has(atWork) {
		return false
	}
	if info.Has(stack.DefaultDevice) {
		return true
	}
	if o.layerFiles == nil {
		o.layerFiles, o.trained = o.filesOfLayers(), o.stacksWithGradients()
	}
	constructors := slices.DeleteFunc(o.Recording.Stacks.Calls(id), func(call stack.Frame) bool {
		return call.Function != "__init__" || !o.layerFiles[call.File]
	})
	isNested := len(constructors) >= 2
	return isNested || len(constructors) == 1 && o.trained[id]
}

func (o *ownLayers) filesOfLayers() map[string]bool {
	table, files := o.Recording.Stacks, map[string]bool{}
	for id := range table.Len() {
		for _, call := range table.Calls(stack.ID(id)) {
			if call.Function == "forward" {
				files[call.File] = true
			}
		}
	}
	return files
}

func (o *ownLayers) stacksWithGradients() map[stack.ID]bool {
	gradientSizes := map[int64]bool{}
	pass := o.BackwardFrom(timeline.Start)
	for i := range o.Blocks {
		block := &o.Blocks[i]
		if pass != nil && block.Born > pass.Last { // blocks are in order of birth
			pass = o.BackwardFrom(block.Born)
		}
		if pass != nil && block.Born > pass.First && block.Released >= pass.Next {
			gradientSizes[block.Requested] = true
		}
	}
	trained := map[stack.ID]bool{}
	for i := range o.Blocks {
		block := &o.Blocks[i]
		if o.Recording.Stacks.Info(block.Stack).Has(stack.Constructor) {
			soFar, seen := trained[block.Stack]
			trained[block.Stack] = (soFar || !seen) && gradientSizes[block.Requested]
		}
	}
	return trained
}
