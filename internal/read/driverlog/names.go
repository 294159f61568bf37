package driverlog

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gpumem/internal/lazy"
	"gpumem/internal/trace/stack"
)

// PyTorch is the library of its own allocators.
const PyTorch = "PyTorch"

// libraries are known by a part of their path.
var libraries = []struct{ part, name string }{
	{"libnccl", "NCCL"}, {"libcublas", "cuBLAS"}, {"libcudnn", "cuDNN"}, {"/cupy", "CuPy"}, {"/jax", "JAX"},
	{"/tensorflow/", "TensorFlow"}, {"onnxruntime", "ONNX Runtime"}, {"libnvinfer", "TensorRT"},
	{"libc10_cuda", PyTorch},
}

var (
	// installed is code that the user did not write. Its symbols can take a gigabyte, and are not read.
	installed = lazy.Compile(
		`-packages/|/lib-dynload/|^(/usr)?/lib|/usr/local/cuda|/(lib)?python[\d.]*(\.so.*)?$|` +
			`/lib(cu\w+|nccl|nv\w+|torch\w*|c10\w*|stdc\+\+)\.so[\d.]*$`)
	passedOver    = lazy.Compile(`/libcuda(rt)?\.so[\d.]*$`)
	runtimeSymbol = lazy.Compile(`^(lib|__)?cuda(rt|[A-Z])`)
	header        = lazy.Compile(`/include/(c\+\+|thrust|cub|cuda|cccl|rmm)|/cuda_runtime(_api)?\.h$`)
)

// call is a return address, as its module's file numbers it.
type call struct {
	module  string
	address uint64
}

// Names finds functions and lines, and reads each program once. The zero Names is ready.
type Names struct {
	modules map[string]*module
}

type module struct {
	functions []elf.Symbol
	lines     *dwarf.Data
	frames    map[uint64]stack.Frame
}

func (n *Names) stackOf(calls []call) (s Stack) {
	var withLine, withName stack.Frame
	for _, c := range calls {
		if passedOver().MatchString(c.module) {
			continue
		}
		frame, library := stack.Frame{File: c.module}, libraryAt(c.module)
		s.Library = cmp.Or(s.Library, library)
		if installed().MatchString(c.module) {
			frame.Function = cmp.Or(library, filepath.Base(c.module))
		} else if frame = n.open(c.module).frameAt(c); runtimeSymbol().MatchString(frame.Function) {
			continue
		} else if frame.Line > 0 && !header().MatchString(frame.File) {
			withLine = cmp.Or(withLine, frame)
		} else if frame.Function != "" {
			withName = cmp.Or(withName, frame)
		}
		if len(s.Frames) == 0 || s.Frames[len(s.Frames)-1] != frame {
			s.Frames = append(s.Frames, frame)
		}
	}
	s.Site = cmp.Or(withLine, withName)
	if s.Library != "" {
		s.Site = cmp.Or(s.Site, stack.Frame{Function: s.Library + "'s allocator"})
	}
	return s
}

func libraryAt(path string) string {
	for _, library := range libraries {
		if strings.Contains(path, library.part) && installed().MatchString(path) {
			return library.name
		}
	}
	return ""
}

// open gives a module with no names for a file that is gone or stripped.
func (n *Names) open(path string) *module {
	if n.modules == nil {
		n.modules = map[string]*module{}
	}
	if m := n.modules[path]; m != nil {
		return m
	}
	m := &module{frames: map[uint64]stack.Frame{}}
	n.modules[path] = m
	file, err := elf.Open(path)
	if err != nil {
		return m
	}
	defer func() { _ = file.Close() }()
	if m.functions, err = file.Symbols(); err != nil {
		m.functions, _ = file.DynamicSymbols()
	}
	m.functions = slices.DeleteFunc(m.functions, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0
	})
	slices.SortStableFunc(m.functions, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	m.lines, _ = file.DWARF()
	return m
}

func (m *module) frameAt(c call) stack.Frame {
	address := c.address - 1 // within the call, not after it
	if frame, seen := m.frames[address]; seen {
		return frame
	}
	frame := stack.Frame{File: c.module}
	after := sort.Search(len(m.functions), func(i int) bool { return m.functions[i].Value > address })
	if after > 0 && address < m.functions[after-1].Value+m.functions[after-1].Size {
		frame.Function = demangle.Filter(m.functions[after-1].Name, demangle.NoParams, demangle.NoTemplateParams)
	}
	if file, line := m.lineAt(address); line > 0 {
		frame.File, frame.Line = file, line
	}
	m.frames[address] = frame
	return frame
}

// lineAt gives, for code inlined from a library's header, the user's line that called it.
func (m *module) lineAt(address uint64) (file string, line int) {
	if m.lines == nil {
		return "", 0
	}
	entries := m.lines.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return "", 0
	}
	table, err := m.lines.LineReader(unit)
	if err != nil || table == nil {
		return "", 0
	}
	// SeekPC gives up at a sequence that is out of order, as an optimised main's is.
	for at, next := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); table.Next(&next) == nil; at = next {
		if !at.EndSequence && at.File != nil && at.Address <= address && address < next.Address {
			file, line = at.File.Name, at.Line
			break
		}
	}
	if !header().MatchString(file) {
		return file, line
	}
	for entry, _ := entries.Next(); entry != nil && entry.Tag != dwarf.TagCompileUnit; entry, _ = entries.Next() {
		from, inlined := entry.Val(dwarf.AttrCallFile).(int64)
		if files := table.Files(); inlined && from >= 0 && from < int64(len(files)) && files[from] != nil &&
			!header().MatchString(files[from].Name) && m.covers(entry, address) {
			caller, _ := entry.Val(dwarf.AttrCallLine).(int64)
			file, line = files[from].Name, int(caller)
		}
	}
	return file, line
}

func (m *module) covers(entry *dwarf.Entry, address uint64) bool {
	ranges, _ := m.lines.Ranges(entry)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}
