package testkit

import "gpumem/internal/trace/stack"

// Stack is a call stack for a Job, innermost call first. The nil Stack is autograd's thread, which runs no Python.
type Stack []stack.Frame

// Script is the job's own file.
const Script = "/job/train.py"

// Line is a line at the top level of the script.
func Line(line int) Stack { return Stack{{File: Script, Line: line, Function: "<module>"}} }

// In goes on into a line of one of the script's functions.
func (s Stack) In(function string, line int) Stack {
	return append(Stack{{File: Script, Line: line, Function: function}}, s...)
}

// Installed goes on into a function of an installed file, such as "torch/optim/sgd.py".
func (s Stack) Installed(file, function string) Stack {
	return append(Stack{{File: "/env/lib/python3.12/site-packages/" + file, Line: 1, Function: function}}, s...)
}

// Building makes a layer's weights.
func (s Stack) Building() Stack { return s.Installed("torch/nn/modules/linear.py", "__init__") }

// Forward calls a module, and goes on into a line of its forward method.
func (s Stack) Forward(line int) Stack {
	return s.Installed("torch/nn/modules/module.py", "_call_impl").In("forward", line)
}

// Backward calls backward(), which makes the first gradient. The rest of the pass has the nil Stack.
func (s Stack) Backward() Stack { return s.Installed("torch/autograd/__init__.py", "backward") }

// Optimizer goes on into a function of one of PyTorch's optimizers, as in Optimizer("adam", "_init_group").
func (s Stack) Optimizer(module, function string) Stack {
	return s.Installed("torch/optim/"+module+".py", "step").Installed("torch/optim/"+module+".py", function)
}

// TwoLinesOfAMethod are in an installed class, which only source, once added to a table of stacks, names.
func TwoLinesOfAMethod() (first, second Stack, source []stack.SourceLine) {
	const file = "server/cache.py"
	first, second = Line(20).Installed(file, "update"), Line(20).Installed(file, "update")
	second[0].Line++
	return first, second, []stack.SourceLine{
		{File: first[0].File, Line: first[0].Line, Class: "Cache"},
		{File: second[0].File, Line: second[0].Line, Class: "Cache"},
	}
}
