//go:build deploy

package deploy

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/testenv"
)

// crds names the real definitions of the chart's custom resources, by the Go module that has them.
var crds = map[string][]string{
	"github.com/kedacore/keda/v2@v2.17.2": {"config/crd/bases/keda.sh_scaledobjects.yaml"},
	"github.com/prometheus-operator/prometheus-operator@v0.85.0": {
		"example/prometheus-operator-crd/monitoring.coreos.com_podmonitors.yaml",
		"example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml",
	},
}

// cluster is a Kubernetes API server with no nodes and no controllers.
type cluster struct {
	url, token string
	client     *http.Client
	helmEnv    settings
}

func startCluster(t *testing.T) *cluster {
	dir, etcd, peer, addr := t.TempDir(), "http://"+freeAddr(t), "http://"+freeAddr(t), freeAddr(t)
	start(t, tool(settings{}, "etcd", "--data-dir", dir+"/etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer), etcd+"/health")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	c, certFile := &cluster{url: "https://" + addr, token: rand.Text()}, dir+"/certs/apiserver.crt"
	startUntil(t, tool(settings{}, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir+"/certs",
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/24", "--disable-admission-plugins=ServiceAccount", "--authorization-mode=RBAC",
		"--token-auth-file", write(t, dir, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile, "--service-account-issuer", c.url),
		func(context.Context) error {
			cert, err := os.ReadFile(certFile)
			if err != nil {
				return err
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(cert)
			c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
			_, err = c.call(http.MethodGet, "/readyz", "", "")
			return err
		})
	c.helmEnv = settings{"HOME": dir, "KUBECONFIG": write(t, dir, "kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, c.url, certFile, c.token))}
	return c
}

func (c *cluster) call(method, path, contentType, body string) (gjson.Result, error) {
	reply, err := fetch(c.client, method, c.url+path, body, http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {contentType}})
	return gjson.Parse(reply), err
}

func (c *cluster) installCRDs(t *testing.T) {
	for module, files := range crds {
		download := tool(nil, "go", "mod", "download", "-json", module)
		download.Dir = t.TempDir() // outside our module, whose go.sum it would add to
		dir := gjson.Get(succeed(t, download), "Dir").Str
		for _, file := range files {
			const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
			crd, err := c.call(http.MethodPost, path, "application/yaml", read(t, filepath.Join(dir, file)))
			must(t, err)
			testenv.Eventually(t, file, func() bool {
				now, _ := c.call(http.MethodGet, path+"/"+crd.Get("metadata.name").Str, "", "")
				return now.Get(`status.conditions.#(type=="Established").status`).Str == "True"
			})
		}
	}
}

// namespace enforces the restricted Pod Security level.
type namespace struct {
	*cluster
	t    *testing.T
	name string
}

func (c *cluster) namespace(t *testing.T, name string) *namespace {
	_, err := c.call(http.MethodPost, "/api/v1/namespaces", "application/yaml",
		"metadata:\n  name: "+name+"\n  labels: {pod-security.kubernetes.io/enforce: restricted}")
	must(t, err)
	return &namespace{c, t, name}
}

// path takes "v1" or a group with its version, and a resource such as "jobs/name".
func (n *namespace) path(group, resource string) string {
	root := "/apis/"
	if group == "v1" {
		root = "/api/"
	}
	return root + group + "/namespaces/" + n.name + "/" + resource
}

func (n *namespace) get(group, resource string) gjson.Result {
	n.t.Helper()
	object, err := n.call(http.MethodGet, n.path(group, resource), "", "")
	must(n.t, err)
	return object
}

func (n *namespace) makeSecret(name string, data settings) {
	n.t.Helper()
	encoded, err := json.Marshal(data)
	must(n.t, err)
	_, err = n.call(http.MethodPost, n.path("v1", "secrets"), "application/json", fmt.Sprintf(`{"metadata":{"name":%q},"stringData":%s}`, name, encoded))
	must(n.t, err)
}

// helm installs or upgrades the release "ticketsift".
func (n *namespace) helm(args ...string) *exec.Cmd {
	return tool(n.helmEnv, "helm", append([]string{"upgrade", "--install", "ticketsift", chart, "--namespace", n.name, "--timeout=1m"}, args...)...)
}
