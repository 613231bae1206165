//go:build deploy

package deploy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/testenv"
)

// pod is a workload's container, as a process on this machine. Only paths and listening addresses are changed.
type pod struct {
	cmd *exec.Cmd
	env settings
	// addrs holds the address of each named port.
	addrs     map[string]string
	container gjson.Result
}

// prepare has the API server admit a workload's pod, and then does the kubelet's part.
func (n *namespace) prepare(workload gjson.Result) *pod {
	t := n.t
	t.Helper()
	spec := workload.Get("spec.template.spec")
	_, err := n.call(http.MethodPost, n.path("v1", "pods?dryRun=All"), "application/json", `{"metadata":{"name":"admitted"},"spec":`+spec.Raw+`}`)
	must(t, err)

	p := &pod{env: settings{}, addrs: map[string]string{}, container: spec.Get("containers.0")}
	expect(t, "read-only root", p.container.Get("securityContext.readOnlyRootFilesystem").Bool(), true)
	root := t.TempDir()
	for _, mount := range p.container.Get("volumeMounts").Array() {
		for name, text := range n.files(spec.Get(fmt.Sprintf("volumes.#(name==%s)", mount.Get("name").Raw))) {
			write(t, root, filepath.Join(mount.Get("mountPath").Str, name), text)
		}
	}
	for _, variable := range p.container.Get("env").Array() {
		name, value := variable.Get("name").Str, variable.Get("value").Str
		if ref := variable.Get("valueFrom.secretKeyRef"); ref.Exists() {
			var found bool
			if value, found = n.secret(ref.Get("name").Str)[ref.Get("key").Str]; !found && ref.Get("optional").Bool() {
				continue
			} else if !found {
				t.Fatalf("no secret for %s", name)
			}
		}
		if strings.HasPrefix(value, "/etc/") {
			value = root + value
		}
		for _, port := range p.container.Get("ports").Array() {
			if value == ":"+port.Get("containerPort").Raw {
				value = freeAddr(t)
				p.addrs[port.Get("name").Str] = value
			}
		}
		p.env[name] = value
	}
	expect(t, "ports that a setting listens on", len(p.addrs), len(p.container.Get("ports").Array()))
	p.cmd = ticketsift(t, p.env, texts(p.container.Get("args"))...)
	return p
}

func texts(list gjson.Result) (texts []string) {
	for _, item := range list.Array() {
		texts = append(texts, item.Str)
	}
	return texts
}

func (n *namespace) files(volume gjson.Result) settings {
	if name := volume.Get("secret.secretName"); name.Exists() {
		return n.secret(name.Str)
	}
	files := settings{}
	if name := volume.Get("configMap.name"); name.Exists() {
		for file, text := range n.get("v1", "configmaps/"+name.Str).Get("data").Map() {
			files[file] = text.Str
		}
	}
	return files
}

func (n *namespace) secret(name string) settings {
	data := settings{}
	for key, encoded := range n.get("v1", "secrets/"+name).Get("data").Map() {
		value, err := base64.StdEncoding.DecodeString(encoded.Str)
		must(n.t, err)
		data[key] = string(value)
	}
	return data
}

func (p *pod) probeURL(probe string) string {
	get := p.container.Get(probe + ".httpGet")
	return "http://" + p.addrs[get.Get("port").Str] + get.Get("path").Str
}

// deploy starts one replica, and returns when both of its probes pass. At the test's end it must stop cleanly.
func (n *namespace) deploy(component string) *pod {
	t := n.t
	t.Helper()
	deployment := n.get("apps/v1", "deployments/ticketsift-"+component)
	p := n.prepare(deployment)
	drain, err := time.ParseDuration(p.env["TICKETSIFT_DRAIN"])
	must(t, err)
	grace := deployment.Get("spec.template.spec.terminationGracePeriodSeconds").Int() - p.container.Get("lifecycle.preStop.sleep.seconds").Int()
	const requests, closing = 22 * time.Second, 15 * time.Second
	if time.Duration(grace)*time.Second < requests+drain+closing {
		t.Errorf("%d s of grace are too few for a drain of %s", grace, drain)
	}
	process := start(t, p.cmd, p.probeURL("readinessProbe"))
	_, err = fetch(http.DefaultClient, http.MethodGet, p.probeURL("livenessProbe"), "", nil)
	must(t, err)
	t.Cleanup(func() {
		must(t, process.Stop())
		expect(t, component+"'s exit status", p.cmd.ProcessState.ExitCode(), 0)
	})
	return p
}

// helmWithHook is helm for a release with the migration hook, whose Job it runs and reports as complete.
func (n *namespace) helmWithHook(args ...string) {
	t := n.t
	t.Helper()
	helm, output := n.helm(args...), new(strings.Builder)
	helm.Stdout, helm.Stderr = output, output
	must(t, helm.Start())
	ended := make(chan error, 1)
	go func() { ended <- helm.Wait() }()
	t.Cleanup(func() { _ = helm.Process.Kill() })

	path := n.path("batch/v1", "jobs/ticketsift-migrate")
	testenv.Eventually(t, "the migration Job", func() bool {
		_, err := n.call(http.MethodGet, path, "", "")
		return err == nil || len(ended) > 0
	})
	if len(ended) > 0 {
		t.Fatalf("helm ended before the migration: %v\n%s", <-ended, output)
	}
	succeed(t, n.prepare(n.get("batch/v1", "jobs/ticketsift-migrate")).cmd)
	_, err := n.call(http.MethodPatch, path+"/status", "application/merge-patch+json", fmt.Sprintf(
		`{"status":{"succeeded":1,"startTime":%[1]q,"completionTime":%[1]q,"conditions":[
			{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`, time.Now().Format(time.RFC3339)))
	must(t, err)
	if err := <-ended; err != nil {
		t.Fatalf("helm: %v\n%s", err, output)
	}
}
