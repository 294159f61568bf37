package record

import (
	"os"
	"os/exec"
	"testing"

	"gpumem/internal/testkit"
)

func TestTheCensusOnRealObjectGraphs(t *testing.T) {
	cmd := exec.Command(testkit.Program(t, "python3"), "-BS", "testdata/test_census.py")
	path := "hook" + string(os.PathListSeparator) + testkit.Path("cmd/gpumem/testdata/faketorch")
	cmd.Env = append(os.Environ(), "PYTHONPATH="+path)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
