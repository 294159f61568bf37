package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/trace/stack"
)

// A graph is often trained whole, and then has no batch to lower.
var geometric = Record{
	Signs: stack.Framework{
		Name:     "torch_geometric",
		Packages: []string{"torch_geometric"},
		Modules:  []string{"torch_geometric/nn/"},
		Frames: []stack.FrameRule{
			stack.In("conv/gcn_conv.py", stack.EdgeMessages),
			stack.In("conv/sage_conv.py", stack.EdgeMessages),
			stack.In("conv/gin_conv.py", stack.EdgeMessages),
			stack.In("conv/graph_conv.py", stack.EdgeMessages),
		},
	},
	Checked: "the source of 2.7.0, run on a CPU",
	Advice: Advice{
		Rules: []Rule{{
			When: All(Shortfall, At(stack.EdgeMessages)),
			Offer: Reordering(Other, "This layer makes a tensor with a row for every edge, unless its adjacency is "+
				"sparse. In place of edge_index, pass the transposed matrix: "+
				"torch_geometric.utils.to_torch_csr_tensor of edge_index.flip(0), with the number of nodes as its "+
				"size. GINEConv saves nothing by it."),
		}},
		Rewords: map[*Remedy]*Remedy{SmallerBatch: smallerGraphs, SmallerInferenceBatch: smallerGraphs},
	},
}

var smallerGraphs = Changing(Batch, "Lower the edges that one step takes {how far}: with fewer graphs in a batch or, "+
	"for one large graph, with torch_geometric.loader.NeighborLoader. {saves}")
