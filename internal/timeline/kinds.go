package timeline

import "gpumem/internal/stack"

// Kind is what a tensor is for. Snapshots do not record it: it is inferred from stacks and lifetimes.
type Kind string

// The kinds of tensor.
const (
	Parameters     Kind = "parameters"
	Gradients      Kind = "gradients"
	OptimizerState Kind = "optimizer state"
	Activations    Kind = "activations"
	Temporaries    Kind = "temporaries"
	KVCache        Kind = "key-value cache"
	// Kept is what the job's own code holds outside any model call, or for longer than a step.
	Kept    Kind = "other tensors"
	Unknown Kind = "unknown"
)

// Kinds adds up the live blocks of a layout of this timeline by kind.
func (t *Timeline) Kinds(layout Layout) map[Kind]int64 {
	var live []*Block
	parameterSizes := map[int64]bool{}
	for piece := range layout.Live() {
		if piece.Block < 0 {
			continue
		}
		block := &t.Blocks[piece.Block]
		live = append(live, block)
		if t.Snapshot.Stacks.Info(block.Stack).Has(stack.Setup) {
			parameterSizes[block.Requested] = true
		}
	}
	kinds, hasModel := map[Kind]int64{}, t.Shows(stack.ModuleCall)
	for _, block := range live {
		kinds[t.kindOf(block, parameterSizes, hasModel)] += block.Size
	}
	return kinds
}

func (t *Timeline) kindOf(block *Block, parameterSizes map[int64]bool, hasModel bool) Kind {
	info, pass := t.Snapshot.Stacks.Info(block.Stack), t.backwardFrom(block.Born)
	inBackward := pass != nil && pass.first <= block.Born
	lasting := t.Steps.boundsWithin(block.Born, block.Released) >= 2
	switch {
	case info.Has(stack.Setup):
		return Parameters
	case info.Has(stack.KVCache):
		return KVCache
	case info.Has(stack.OptimizerInit), info.Has(stack.Optimizer) && lasting:
		return OptimizerState
	case info.Has(stack.Optimizer):
		return Temporaries
	case inBackward && block.Released > pass.last && (len(parameterSizes) == 0 || parameterSizes[block.Requested]):
		return Gradients
	case inBackward:
		return Temporaries
	case !info.Python:
		return Unknown
	case lasting && !info.Has(stack.ModuleCall) || !hasModel:
		return Kept
	case pass == nil || block.Released > pass.first:
		return Activations
	}
	return Temporaries
}

// Shows reports whether any stack in the snapshot has one of traits.
func (t *Timeline) Shows(traits stack.Trait) bool { return t.Snapshot.Stacks.Shows(traits) }
