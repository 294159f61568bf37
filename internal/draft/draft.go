// Package draft replaces a file in one step, so that a failure leaves the old one whole.
package draft

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// File is a hidden file beside its target.
type File struct {
	*os.File
	target string
}

// New starts a draft with the permissions of its target, if that exists.
func New(target string) (*File, error) {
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
	return &File{file, target}, nil
}

// Publish puts the draft in its target's place.
func (f *File) Publish() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.target)
}

// Discard does nothing to a draft that was published.
func (f *File) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
