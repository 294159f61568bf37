package lazy

import "testing"

func TestAFaultyExpressionFailsItsPackagesTestsThoughNothingUsesIt(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("it was not compiled")
		}
	}()
	Compile(`(`)
}

func TestAnExpressionIsCompiledOnce(t *testing.T) {
	digits := Compile(`\d+`)
	if first, second := digits(), digits(); first != second || first.FindString("rank 12") != "12" {
		t.Errorf("got %p and %p, which finds %q", first, second, first.FindString("rank 12"))
	}
}
