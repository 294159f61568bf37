//go:build !linux || !cgo

package nvml

import "errors"

// Open fails: this build cannot load a driver.
func Open() (Reader, error) {
	return nil, errors.New("this build of gpumem cannot reach a GPU; watch needs a Linux build made with cgo")
}
