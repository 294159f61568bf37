package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"gpumem/internal/diff"
	"gpumem/internal/report/text"
)

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Say what grew between two snapshots",
		Long: `Diff compares the live tensors of two snapshots, line by line.

It needs no trace, so it finds the leak in a server that runs for days. Take
both snapshots at the same point in the job's cycle, such as between requests.`,
		Example: `  gpumem diff monday.pickle tuesday.pickle
  gpumem diff before.pickle after.pickle --top 20`,
		Args: needArgs(2, 2, "two snapshots"),
	}
	out, limits, style := addOutput(cmd), addLimits(cmd), addStyle(cmd, 10)
	device := addDevice(cmd, "compare this device only (default: all, added up)")

	cmd.RunE = action(func(cmd *cobra.Command, paths []string) error {
		if err := out.check(paths...); err != nil {
			return err
		}
		var sides [2]diff.Input
		for i, path := range paths {
			snap, err := loadSnapshot(cmd, limits, path)
			if err != nil {
				return err
			}
			sides[i] = diff.Input{Source: path, Recording: snap, Devices: snap.Devices}
			if *device >= 0 {
				if sides[i].Devices, err = snap.Select(*device); err != nil {
					return fmt.Errorf("%s: %w", path, err)
				}
			}
		}
		return writeResult(out, diff.Compare(sides[0], sides[1]), *style, text.Diff)
	})
	return cmd
}
