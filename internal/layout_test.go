// Package internal holds the test of how the packages below it depend on each other.
package internal

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gpumem/internal/testkit"
)

// rows reads the table of the architecture page, so that the page cannot drift from the code.
func rows(t *testing.T) map[string]int {
	row := map[string]int{}
	pattern := regexp.MustCompile("(?m)^\\| (\\d+) \\| `([a-z/]+)` ")
	for _, match := range pattern.FindAllStringSubmatch(
		string(testkit.Read(t, testkit.Path("docs", "architecture.md"))), -1,
	) {
		row[match[2]], _ = strconv.Atoi(match[1])
	}
	return row
}

func TestAPackageImportsOnlyFromRowsAboveIt(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	testkit.Must(t, err)
	row, seen := rows(t), 0
	for line := range strings.Lines(string(listing)) {
		imports := strings.Fields(line)
		name, inside := strings.CutPrefix(imports[0], "gpumem/internal/")
		if !inside || name == "testkit" {
			continue
		}
		if seen++; row[name] == 0 {
			t.Errorf("%s is not in docs/architecture.md", name)
		}
		for _, path := range imports[1:] {
			other, ours := strings.CutPrefix(path, "gpumem/internal/")
			switch {
			case ours && (row[other] == 0 || row[other] >= row[name]):
				t.Errorf("%s, in row %d, imports %s, in row %d", name, row[name], other, row[other])
			case (path == "C" || strings.Contains(path, "go-nvml")) && name != "nvml" && name != "probe/cuda":
				t.Errorf("%s uses cgo", name)
			case slices.Contains([]string{"os", "io", "net"}, path) && (name == "allocator" || name == "diagnose"):
				t.Errorf("%s does I/O, through %s", name, path)
			}
		}
	}
	if seen != len(row) {
		t.Errorf("docs/architecture.md lists %d packages, and there are %d", len(row), seen)
	}
}

func TestOnlyDiagnoseWritesAVerdict(t *testing.T) {
	writes := regexp.MustCompile(`diagnose\.Diagnosis\{[^}]|\.(Verdict|Confidence)(, [\w.]+)* = `)
	testkit.Must(t, filepath.WalkDir(testkit.Path(), func(path string, _ fs.DirEntry, err error) error {
		isSource := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		if isSource && filepath.Base(filepath.Dir(path)) != "diagnose" && writes.Match(testkit.Read(t, path)) {
			t.Errorf("%s writes a verdict or a confidence", path)
		}
		return err
	}))
}
