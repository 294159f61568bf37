package fix

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gpumem/internal/draft"
)

// Apply writes the patch to the job's files. It changes none unless all are as they were when the cure was written, and
// all their new texts are safely on disk. Each file is then replaced in one step.
func (p *Proved) Apply(folder string) error {
	drafts := map[string]*draft.File{}
	names := slices.Sorted(maps.Keys(p.files))
	for _, name := range names {
		path := filepath.Join(folder, name)
		if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, p.files[name].Old) {
			return fmt.Errorf("%s has changed since the fix was written, so no file was touched; "+
				"make the edit by hand, or run gpumem fix again", name)
		}
		file, err := draft.New(path)
		if err == nil {
			defer file.Discard()
			drafts[name] = file
			_, err = file.Write(p.files[name].New)
			err = errors.Join(err, file.Sync())
		}
		if err != nil {
			return fmt.Errorf("cannot write %s, so no file was touched: %w", name, err)
		}
	}
	for _, name := range names {
		if err := drafts[name].Publish(); err != nil {
			return fmt.Errorf("cannot replace %s: %w; make the rest of the edit by hand", name, err)
		}
	}
	p.Applied = len(names) > 0
	return nil
}
