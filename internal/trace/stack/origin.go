package stack

import (
	"strings"

	"gpumem/internal/lazy"
)

// origin is whose code a frame is.
type origin uint8

const (
	native origin = iota
	// runtime is PyTorch, the code it generates, and Python's standard library.
	runtime
	library
	user
)

var (
	packagePath = lazy.Compile(`(?:^|/)(?:site|dist)-packages/`)
	torchPath   = lazy.Compile(`(site|dist)-packages/(torch|functorch|triton|torch_npu)/|` +
		`(^|/)torch/(_\w+|nn|optim|autograd|cuda|utils|distributed|amp|fx|functional|serialization|storage|` +
		`overrides)(/|\.py$)|` +
		`torchinductor_|^<eval_with_key|^<frozen |/gpumem_hook/`)
	standardPath = lazy.Compile(`/lib(64)?/python\d[\d.]*t?/|/Lib/`)
)

// originOf takes a path with forward slashes. The hook's is_the_jobs has the same rule for the user's code.
func originOf(path string) origin {
	python := strings.HasSuffix(path, ".py") || strings.HasSuffix(path, ".ipynb") ||
		strings.HasPrefix(path, "<") && path != "<invalid>" && path != "<unknown>" && path != "<artificial>"
	switch {
	case !python:
		return native
	case torchPath().MatchString(path):
		return runtime
	case packagePath().MatchString(path):
		return library
	case standardPath().MatchString(path):
		return runtime
	}
	return user
}
