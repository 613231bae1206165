//go:build deploy

package deploy

import (
	"debug/elf"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// TestImage pushes the image to a registry of its own, and holds it against the Dockerfile, which no test builds.
func TestImage(t *testing.T) {
	registry := freeAddr(t)
	start(t, tool(settings{}, "crane", "registry", "serve", "--address", registry), "http://"+registry+"/v2/")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	run(t, nil, "make", "-C", "..", "image", "IMAGE="+registry+"/ticketsift", version)
	image, dockerfile := registry+"/ticketsift:test", read(t, "Dockerfile")

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		config := gjson.Get(run(t, nil, "crane", "config", "--platform=linux/"+arch, image), "config")
		expect(t, "the user", config.Get("User").Str, "65532:65532")
		lines := []string{"USER " + config.Get("User").Str, "ENTRYPOINT " + config.Get("Entrypoint").Raw, "CMD " + config.Get("Cmd").Raw}
		for _, variable := range texts(config.Get("Env")) {
			lines = append(lines, "ENV "+variable)
		}
		for _, line := range lines {
			if !strings.Contains(dockerfile, "\n"+line+"\n") {
				t.Errorf("the Dockerfile lacks %s", line)
			}
		}

		root := t.TempDir()
		run(t, nil, "crane", "export", "--platform=linux/"+arch, image, root+"/image.tar")
		run(t, nil, "tar", "-xpf", root+"/image.tar", "-C", root)
		for path, mode := range map[string]os.FileMode{
			"/ticketsift": 0o755, "/tmp": os.ModeDir | os.ModeSticky | 0o777, "/etc/ssl/certs/ca-certificates.crt": 0o644,
		} {
			info, err := os.Stat(root + path)
			must(t, err)
			expect(t, path, info.Mode(), mode)
		}
		binary, err := elf.Open(root + "/ticketsift")
		must(t, err)
		expect(t, "the machine", binary.Machine, machine)
		expect(t, "the dynamic linker", binary.Section(".interp"), nil)
		must(t, binary.Close())
		if runtime.GOOS == "linux" && runtime.GOARCH == arch {
			expect(t, "the version", run(t, settings{}, root+"/ticketsift", "--version"), "ticketsift test\n")
		}
	}
}

// TestBuildContext finds a package that .dockerignore would keep from the Dockerfile.
func TestBuildContext(t *testing.T) {
	allowed := read(t, "../.dockerignore")
	for name := range strings.FieldsSeq(run(t, nil, "go", "list", "-deps", "../cmd/ticketsift")) {
		if ours, ok := strings.CutPrefix(name, "ticketsift/"); ok {
			if top, _, _ := strings.Cut(ours, "/"); !strings.Contains(allowed, "\n!"+top+"\n") {
				t.Errorf(".dockerignore lacks !%s", top)
			}
		}
	}
}
