package printable

import "testing"

func TestWhatATerminalWouldActOnIsSpeltOut(t *testing.T) {
	for text, want := range map[string]string{
		"größe.py":   "größe.py",
		"\x1b[2J":    `\x1b[2J`,
		"a\r\nb":     `a\x0d\x0ab`,
		"\u009b31m":  `\x9b31m`,
		"\u202eyp.x": `\u202eyp.x`,
		"\x9b":       "\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Lines("a\n\ab"); got != "a\n\\x07b" {
		t.Errorf("Lines kept %q", got)
	}
}

func TestClipCountsCharacters(t *testing.T) {
	if whole, cut := Clip("größe", 5), Clip("größen", 5); whole != "größe" || cut != "größ…" {
		t.Errorf("got %q and %q", whole, cut)
	}
}
