package stack

// SourceLine is what gpumem run read of one line of the job's code.
type SourceLine struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
	// Class is the one that the line is in, if any.
	Class string `json:"class"`
}

// AddSource gives the sites of a filled table their text, and their library frames their class.
func (t *Table) AddSource(lines []SourceLine) {
	byPlace := map[Frame]SourceLine{}
	for _, line := range lines {
		line.Text = line.Text[:min(len(line.Text), longestName)]
		line.Class = line.Class[:min(len(line.Class), longestName)]
		byPlace[Frame{File: line.File, Line: line.Line}] = line
	}
	for i := range t.infos {
		site := &t.infos[i].Site
		site.Source = byPlace[Frame{File: site.File, Line: site.Line}].Text
		site.Module = byPlace[Frame{File: site.Library.File, Line: site.Library.Line}].Class
	}
}
