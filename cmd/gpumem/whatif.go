package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gpumem/internal/allocator"
	"gpumem/internal/input"
	"gpumem/internal/report/text"
	"gpumem/internal/timeline"
	"gpumem/internal/whatif"
)

func newWhatIfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whatif SNAPSHOT",
		Short: "Predict what other allocator settings, or another card, would have done",
		Long: `Whatif replays a snapshot's requests through a model of PyTorch's allocator.

With no --conf it tries the recorded settings and the usual candidates, and
names the winner. The room is --capacity less --overhead, or else what the job
had when it failed, or else unlimited.`,
		Example: `  gpumem whatif snapshot.pickle
  gpumem whatif snapshot.pickle --capacity 24GB
  gpumem whatif snapshot.pickle --conf "" --conf max_split_size_mb:256`,
		Args: needArgs(1, 1, "one snapshot"),
	}
	out, card, limits := addOutput(cmd), addCard(cmd), addLimits(cmd)
	device := addDevice(cmd, "replay this device (default: the one that failed, or the busiest)")
	confs := cmd.Flags().StringArray("conf", nil,
		"a whole `value` of PYTORCH_CUDA_ALLOC_CONF to try; may repeat, and \"\" is the default")

	cmd.RunE = action(func(cmd *cobra.Command, args []string) (err error) {
		var question whatif.Question
		if question.Card, err = card(); err != nil {
			return err
		}
		for _, conf := range *confs {
			settings, err := allocator.Parse(conf)
			if err != nil {
				return usagef("--conf %w", err)
			}
			question.Settings = append(question.Settings, settings)
		}
		if err := out.check(args...); err != nil {
			return err
		}
		t, err := loadTimeline(cmd, limits, args[0], *device)
		if err != nil {
			return err
		}
		result, err := whatif.Ask(t, question)
		if errors.Is(err, whatif.ErrNoCapacity) {
			return usagef("%w", err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		result.Source = args[0]
		return writeResult(out, result, text.Style{}, text.WhatIf)
	})
	return cmd
}

func loadTimeline(cmd *cobra.Command, limits *input.Limits, path string, index int) (*timeline.Timeline, error) {
	snap, err := loadSnapshot(cmd, limits, path)
	if err != nil {
		return nil, err
	}
	device, err := snap.Busiest(index)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return timeline.Build(snap, device), nil
}
