package input

import (
	"archive/zip"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpumem/internal/lazy"
)

// File is one thing to read.
type File struct {
	Path string
	// member is a file inside the zip archive at Path.
	member *zip.File
	// name is set for a file inside an archive.
	name string
	// Found means that it lay in a folder or an archive; the user did not name it.
	Found bool
	Size  int64 // as stored; 0 when unknown
	// Err is why it, or the folder that it stands for, cannot be read.
	Err error
}

// Name is what messages and reports call the file.
func (f File) Name() string { return cmp.Or(f.name, f.Path) }

// InTar reports whether the file is a member of a tar archive, which others may follow.
func (f File) InTar() bool { return f.name != "" && f.member == nil }

// Expand replaces each folder and each zip of several files with what it holds, in natural order.
func Expand(paths []string) []File {
	var files []File
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case path == "-" || err != nil:
			files = append(files, File{Path: path})
		case info.IsDir():
			files = append(files, sorted(inFolder(path))...)
		default:
			files = append(files, sorted(members(File{Path: path}, info))...)
		}
	}
	return files
}

func inFolder(root string) []File {
	files := walk(root, map[string]bool{})
	if len(files) == 0 {
		return []File{{Path: root, Err: errors.New("the folder holds no files; give one with snapshots or logs")}}
	}
	return files
}

// walk follows links, and enters each folder once however many lead to it.
func walk(folder string, entered map[string]bool) []File {
	resolved, _ := filepath.Abs(folder)
	if target, err := filepath.EvalSymlinks(resolved); err == nil {
		resolved = target
	}
	if entered[resolved] {
		return nil
	}
	entered[resolved] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []File{{Path: filepath.Clean(folder), Err: explainOpen(err)}}
	}
	var files []File
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil && entry.Type() == fs.ModeSymlink:
			files = append(files, File{Path: path, Found: true, Err: ErrBrokenLink})
		case err != nil:
			files = append(files, File{Path: path, Err: explainOpen(err)})
		case info.IsDir():
			files = append(files, walk(path, entered)...)
		case info.Mode().IsRegular():
			files = append(files, members(File{Path: path, Found: true}, info)...)
		}
	}
	return files
}

// ErrBrokenLink is why a link in a folder cannot be read.
var ErrBrokenLink = errors.New("it is a link that leads nowhere; restore its target, or remove it")

func members(file File, info fs.FileInfo) []File {
	if !info.Mode().IsRegular() {
		return []File{file}
	}
	file.Size = info.Size()
	archive, err := zip.NewReader(reopening(file.Path), file.Size)
	if err != nil {
		return []File{file}
	}
	inside := payloads(archive)
	if len(inside) < 2 {
		return []File{file}
	}
	var files []File
	for _, member := range inside {
		files = append(files, File{
			Path: file.Path, member: member, name: file.Path + "/" + member.Name,
			Found: true, Size: int64(member.CompressedSize64),
		})
	}
	return files
}

var numberOrText = lazy.Compile(`\d+|\D+`)

func sorted(files []File) []File {
	SortByName(files, File.Name)
	return files
}

// SortByName puts rank2 before rank10.
func SortByName[T any](items []T, name func(T) string) {
	parts := map[string][]string{}
	for _, item := range items {
		parts[name(item)] = numberOrText().FindAllString(name(item), -1)
	}
	slices.SortStableFunc(items, func(a, b T) int {
		return slices.CompareFunc(parts[name(a)], parts[name(b)], comparePart)
	})
}

func comparePart(x, y string) int {
	if isDigit(x[0]) && isDigit(y[0]) {
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	}
	return cmp.Compare(x, y)
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
