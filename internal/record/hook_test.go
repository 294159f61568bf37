package record

import (
	"os"
	"os/exec"
	"testing"

	"gpumem/internal/testkit"
)

func TestTheCensusOnRealObjectGraphs(t *testing.T) { runPython(t, "testdata/test_census.py") }

func TestWhichStepsGetStacksAndWhatTheOthersAreGiven(t *testing.T) {
	runPython(t, "testdata/test_history.py")
}

func TestWhenAJobWithNoOptimizerGetsStacks(t *testing.T) { runPython(t, "testdata/test_clock.py") }

func runPython(t *testing.T, tests string) {
	t.Parallel()
	cmd := exec.Command(testkit.Program(t, "python3"), "-BS", tests)
	path := "hook" + string(os.PathListSeparator) + testkit.Path("cmd/gpumem/testdata/faketorch")
	cmd.Env = append(os.Environ(), "PYTHONPATH="+path)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
