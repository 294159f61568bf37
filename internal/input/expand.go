package input

import (
	"archive/zip"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// File is one thing to read.
type File struct {
	Path string
	// member is a file inside the zip archive at Path.
	member *zip.File
	// Found means that it lay in a folder or an archive; the user did not name it.
	Found bool
	Size  int64 // as stored; 0 when unknown
	// Err is why it, or the folder that it stands for, cannot be read.
	Err error
}

// Name is what messages and reports call the file.
func (f File) Name() string {
	if f.member != nil {
		return f.Path + "/" + f.member.Name
	}
	return f.Path
}

// Expand replaces each folder and each zip of several files with what it holds, in natural order.
func Expand(paths []string) []File {
	var files []File
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case path == "-" || err != nil:
			files = append(files, File{Path: path})
		case info.IsDir():
			files = append(files, sorted(walk(path))...)
		default:
			files = append(files, sorted(members(File{Path: path}, info))...)
		}
	}
	return files
}

func walk(root string) []File {
	var files []File
	// The separator makes WalkDir enter a root that is a symbolic link.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		path = filepath.Clean(path)
		switch {
		case err != nil:
			files = append(files, File{Path: path, Err: explainOpen(err)})
		case strings.HasPrefix(entry.Name(), ".") && path != filepath.Clean(root):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		default:
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, members(File{Path: path, Found: true}, info)...)
			}
		}
		return nil
	})
	if len(files) == 0 {
		return []File{{Path: root, Err: errors.New("the folder holds no files; give one with snapshots or logs")}}
	}
	return files
}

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
		files = append(files, File{Path: file.Path, member: member, Found: true, Size: int64(member.CompressedSize64)})
	}
	return files
}

var numberOrText = regexp.MustCompile(`\d+|\D+`)

// sorted puts rank2 before rank10.
func sorted(files []File) []File {
	parts := map[string][]string{}
	for _, file := range files {
		parts[file.Name()] = numberOrText.FindAllString(file.Name(), -1)
	}
	slices.SortStableFunc(files, func(a, b File) int {
		return slices.CompareFunc(parts[a.Name()], parts[b.Name()], func(x, y string) int {
			if isDigit(x[0]) && isDigit(y[0]) {
				x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
				return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
			}
			return cmp.Compare(x, y)
		})
	})
	return files
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
