package main

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// draft is a hidden file beside its target, which it replaces in one step.
type draft struct {
	*os.File
	target string
}

func newDraft(target string) (*draft, error) {
	// A link stays a link, and what it leads to is replaced.
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	path := filepath.Join(filepath.Dir(target), ".gpumem-"+rand.Text()+".part")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(target); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no permissions to keep
	}
	return &draft{file, target}, nil
}

func (d *draft) publish() error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	return os.Rename(d.Name(), d.target)
}

// discard does nothing to a draft that was published.
func (d *draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}
