//go:build linux && cgo

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"gpumem/internal/testkit"
)

func get(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// serveMetrics starts watch on a free port, and returns its address.
func serveMetrics(t *testing.T) string {
	p := newProcess(t, []string{standInNVML(t)}, "watch", "--listen", "0", "--interval", "200ms")
	testkit.Must(t, p.Start())
	t.Cleanup(func() { p.finish(t) })
	address := strings.TrimSuffix(p.stderr.await(t, "serving http://"), "/metrics")
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("a bare port bound %s", address)
	}
	return address
}

func TestARealPrometheusScrapesWatch(t *testing.T) {
	t.Parallel()
	program, folder := testkit.Program(t, "prometheus"), t.TempDir()
	config := testkit.Write(t, folder, "config.yml", fmt.Sprintf(
		"scrape_configs: [{job_name: gpumem, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]",
		serveMetrics(t)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, listener.Close())
	server := exec.CommandContext(t.Context(), program, "--config.file", config, "--storage.tsdb.path", folder,
		"--web.listen-address", listener.Addr().String())
	testkit.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, func() (string, bool) {
		answer := get(fmt.Sprintf("http://%s/api/v1/query?query=%s", listener.Addr(),
			url.QueryEscape(`gpumem_process_used_bytes{gpu="1"} / 2^20`)))
		return answer, strings.Contains(answer, `"15700"]`)
	})
}
