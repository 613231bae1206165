package profile

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a profile's time zone must not depend on the host

	"go.yaml.in/yaml/v3"

	"ticketsift/internal/ticket"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Builtin lists the names of the built-in profiles.
func Builtin() []string {
	entries, _ := builtin.ReadDir("builtin") // embedded, so it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Load reads a built-in profile, or else a YAML file.
func Load(nameOrPath string) (*Profile, error) {
	if src, err := BuiltinSource(nameOrPath); err == nil {
		return Parse(nameOrPath, src)
	}
	file, err := os.Open(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("profile %q is neither a file nor built in: give a YAML file's path, or one of %s",
			nameOrPath, strings.Join(Builtin(), ", "))
	}
	if err != nil {
		return nil, fmt.Errorf("read profile: %w", err)
	}
	defer file.Close()
	src, err := io.ReadAll(io.LimitReader(file, maxProfileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read profile: %w", err)
	}
	return Parse(nameOrPath, src)
}

// BuiltinSource returns a built-in profile's YAML.
func BuiltinSource(name string) ([]byte, error) {
	src, err := builtin.ReadFile("builtin/" + name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("no profile %q is built in: choose one of %s", name, strings.Join(Builtin(), ", "))
	}
	return src, nil
}

// loader builds a profile from its YAML.
type loader struct {
	reader
	profile *Profile
}

// Parse compiles a profile. Its error has a line for each fault: "file:line: what. Fix."
func Parse(filename string, src []byte) (*Profile, error) {
	l := loader{profile: &Profile{}}
	if document := l.document(src); document != nil {
		l.read(document)
	}
	if l.faults != nil {
		return nil, errors.New(strings.Join(render(filename, l.faults), "\n"))
	}
	l.profile.Warnings = render(filename, l.doubts)
	return l.profile, nil
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (r *reader) document(src []byte) *yaml.Node {
	start := &yaml.Node{Line: 1}
	if len(src) > maxProfileBytes {
		r.fail(start, "the file is over 1 MiB. Shorten it.")
		return nil
	}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(string(src))); ; {
		var file yaml.Node
		if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			parts := yamlError.FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1])
			r.fail(&yaml.Node{Line: max(line, 1)}, "this is not YAML: %s. "+
				"Save it as UTF-8, indent with spaces, and quote text that has a colon or begins with a symbol.", parts[2])
			return nil
		}
		documents = append(documents, slices.DeleteFunc(file.Content, isNull)...)
	}
	switch {
	case len(documents) == 0 || documents[0].Kind != yaml.MappingNode:
		r.fail(start, "the file holds no profile. Start one with `ticketsift profile init`.")
	case len(documents) > 1:
		r.fail(documents[1], "a second document begins here. Keep one profile in a file.")
	case !expand(documents[0], 0, new(maxYAMLNodes)):
		r.fail(start, "with its anchors expanded, the file has over %d values or %d levels. Simplify it.", maxYAMLNodes, maxYAMLDepth)
	default:
		return documents[0]
	}
	return nil
}

var profileName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

const nameRule = "up to 40 lower-case letters, digits, - and _, beginning with a letter"

func (l *loader) read(document *yaml.Node) {
	p := l.profile
	if child(document, "schema") == nil && child(document, "properties") != nil {
		l.fail(document, "this is a JSON Schema, not a profile. Make one from it with `ticketsift profile init`.")
		return
	}
	s := l.section(document, "name", "version", "table", "instructions", "schema", "category", "always_review",
		"rules", "confidence", "facts", "examples", "ticket_date", "input", "request", "max_tokens")
	if p.Name = l.text(s["name"]); !profileName.MatchString(p.Name) {
		l.fail(cmp.Or(s["name"], document), "the profile has no usable `name`. Give it %s.", nameRule)
	}
	p.Version = max(1, l.count(s["version"], 1))
	p.Table = cmp.Or(l.text(s["table"]), defaultTable(p.Name))
	if s["table"] != nil && !identifier.MatchString(p.Table) {
		l.fail(s["table"], "%q cannot name a table. Choose up to 63 lower-case letters, digits and _.", p.Table)
	}
	instructions := strings.TrimSpace(l.text(s["instructions"]))
	l.readZone(s["ticket_date"])
	l.readInput(s["input"])
	l.readRequest(s["request"])
	p.MaxTokens = l.count(s["max_tokens"], 1)

	if isNull(s["schema"]) {
		l.fail(document, "the profile has no `schema`. Add a JSON Schema of the object to extract.")
		return
	}
	before := len(l.faults)
	schema := compiler{reader: &l.reader, document: s["schema"]}
	if p.root = schema.compile(s["schema"], section{}, place{}); p.root.typ != typeObject || p.root.nullable {
		if len(l.faults) == before {
			l.fail(s["schema"], "the answer must be one object. Put this schema under `properties`, as a field.")
		}
		return
	}
	p.grounds = p.root.grounds
	for p.packKey = "n"; p.root.has(p.packKey); {
		p.packKey += "_"
	}
	sound := len(l.faults) == before
	l.readFields()
	l.readCategory(s["category"], s["always_review"])
	l.readRules(s["rules"])
	l.readFacts(s["facts"])
	l.readConfidence(s["confidence"])
	if !sound || l.faults != nil {
		return
	}

	p.renderSystems(instructions, l.readExamples(s["examples"]))
	p.wire, p.packedWire = new(p.root.wire()).json(), new(p.packNode().wire()).json()
	p.MaxTokens = cmp.Or(p.MaxTokens, min(p.root.tokens()+32, maxFirstBudget))
	p.AskHash = ticket.HashOf(p.System(true, false), string(p.wire), string(p.Request), l.text(s["ticket_date"]))
	var judged []string
	for _, key := range []string{"schema", "category", "always_review", "rules", "confidence", "facts"} {
		judged = append(judged, new(l.value(s[key])).identity())
	}
	p.JudgeHash = ticket.HashOf(judged...)
}

func defaultTable(name string) string { return strings.ReplaceAll(name, "-", "_") + "_tickets" }

func (l *loader) readZone(n *yaml.Node) {
	if isNull(n) {
		return
	}
	zone, err := time.LoadLocation(l.text(n))
	if err != nil || zone == time.Local {
		l.fail(n, "%q is not a time zone. Name your customers' zone, such as Asia/Shanghai or UTC.", n.Value)
		return
	}
	l.profile.zone = zone
}
