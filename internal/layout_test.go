// Package internal holds the test of how the packages below it depend on each other.
package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gpumem/internal/testkit"
)

// layers are in the order that data goes through them. Each lists its folders under internal.
var layers = []struct {
	name    string
	folders []string
}{
	{"vocabulary", []string{"units", "printable", "lazy", "draft", "trace", "allocator", "evidence", "edit"}},
	{"read", []string{"read", "snapshot", "nvml"}},
	{"measure", []string{"measure", "predict"}},
	{"judge", []string{"judge"}},
	{"advise", []string{"advise", "framework"}},
	{"commands", []string{"analyze", "record", "watch", "probe", "fix"}},
	{"show", []string{"report"}},
}

// These packages work on plain values alone.
var withoutIO = []string{"allocator", "evidence", "edit", "framework", "judge", "advise"}

var withCgo = []string{"nvml", "probe/cuda"}

func layerOf(name string) int {
	folder, _, _ := strings.Cut(name, "/")
	for i, layer := range layers {
		if slices.Contains(layer.folders, folder) {
			return i
		}
	}
	return -1
}

// imports lists what each package under internal imports.
func imports(t *testing.T) map[string][]string {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	testkit.Must(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if name, inside := ours(paths[0]); inside && name != "testkit" {
			all[name] = paths[1:]
		}
	}
	return all
}

func ours(path string) (name string, inside bool) { return strings.CutPrefix(path, "gpumem/internal/") }

// readsSigns is the one exception. A framework's record has both its advice and the signs that readers know it by.
func readsSigns(importer, imported string) bool {
	return imported == "framework" && layers[layerOf(importer)].name == "read"
}

func TestNoPackageImportsFromALaterLayer(t *testing.T) {
	for name, paths := range imports(t) {
		if layerOf(name) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, path := range paths {
			if other, inside := ours(path); inside && layerOf(other) > layerOf(name) && !readsSigns(name, other) {
				t.Errorf("%s imports %s, of the later layer %q", name, other, layers[layerOf(other)].name)
			}
		}
	}
}

func TestCgoAndIOStayWhereTheyBelong(t *testing.T) {
	for name, paths := range imports(t) {
		for _, path := range paths {
			if (path == "C" || strings.Contains(path, "go-nvml")) && !slices.Contains(withCgo, name) {
				t.Errorf("%s uses cgo", name)
			}
			if slices.Contains([]string{"os", "io", "net"}, path) && slices.Contains(withoutIO, name) {
				t.Errorf("%s does I/O, through %s", name, path)
			}
		}
	}
}
