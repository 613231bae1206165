package devstack

import (
	"bytes"
	_ "embed"
)

var (
	//go:embed samples/ecommerce.jsonl
	ecommerceSamples []byte
	//go:embed samples/saas.jsonl
	saasSamples []byte
)

// Samples returns a dozen made-up message payloads, some of them bad on
// purpose. Any profile but "ecommerce" gets those of "saas".
func Samples(profileName string) [][]byte {
	lines := saasSamples
	if profileName == "ecommerce" {
		lines = ecommerceSamples
	}
	return bytes.Split(bytes.TrimSpace(bytes.Clone(lines)), []byte("\n"))
}
