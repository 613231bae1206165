package profile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"ticketsift/internal/ticket"
)

// mapping says where upstream's JSON has each part of a ticket, as GJSON paths.
type mapping struct {
	id, updatedAt, date string
	text                []textPart
	only                []condition
}

// textPart is one piece of a ticket's text, such as its subject.
type textPart struct {
	path   string
	html   bool
	htmlIf string // the path of a content type
}

type condition struct{ path, want string }

var plainForm = &mapping{id: "ticket_id", updatedAt: "updated_at", date: "date", text: []textPart{{path: "text"}}}

func (l *loader) readInput(n *yaml.Node) {
	if isNull(n) {
		return
	}
	path := func(n *yaml.Node, otherwise string) string {
		text := l.text(n)
		if strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") || strings.Contains(text, "[0]") {
			l.fail(n, "%q is not a GJSON path. Write it like ticket.comments.0.body.", text)
		}
		return cmp.Or(text, otherwise)
	}
	s := l.section(n, "id", "text", "updated_at", "date", "only")
	m := &mapping{
		id: path(s["id"], plainForm.id), updatedAt: path(s["updated_at"], plainForm.updatedAt), date: path(s["date"], plainForm.date),
	}
	for _, item := range items(s["text"]) {
		part := section{"path": item}
		if item.Kind == yaml.MappingNode {
			part = l.section(item, "path", "html", "html_if")
		}
		m.text = append(m.text, textPart{path: path(part["path"], ""), html: l.flag(part["html"]), htmlIf: path(part["html_if"], "")})
		if m.text[len(m.text)-1].path == "" {
			l.fail(item, "this part of the text has no `path`. Say where the message has it.")
		}
	}
	if m.text == nil {
		m.text = plainForm.text
	}
	for _, p := range l.pairs(s["only"]) {
		m.only = append(m.only, condition{path(p.key, ""), l.text(p.value)})
	}
	l.profile.input = m
}

// Decode reads an input message. An unreadable one gets a Fault, and keeps its id if that is usable.
func (p *Profile) Decode(payload []byte) ticket.Ticket {
	t := ticket.Ticket{Message: payload}
	if err := p.decode(&t, bytes.TrimPrefix(payload, []byte("\uFEFF"))); err != nil {
		t.Fault, t.Text = err.Error(), ""
	}
	return t
}

func (p *Profile) decode(t *ticket.Ticket, payload []byte) error {
	message := gjson.Parse(string(payload))
	if !message.IsObject() {
		return errors.New("the message is not a JSON object")
	}
	if !jsontext.Value(payload).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		if id := message.Get(plainForm.id); id.Type == gjson.String {
			t.ID, _ = readID(id, plainForm.id) // the fault below is the one to report
		}
		return errors.New("the message is not valid JSON, or is nested over 10,000 levels deep")
	}
	top, repeated := readTop(message)
	if repeated == plainForm.id {
		return errors.New("the message has two different values for ticket_id")
	}
	m, get := plainForm, top.get
	if p.input != nil && !p.input.yieldsTo(message, &top) {
		m, get = p.input, message.Get
	}
	var err error
	t.ID, err = readID(get(m.id), m.id)
	for _, c := range m.only {
		if value := get(c.path); value.String() != c.want {
			// A message that lacks the key may mean a mistake in the mapping, which must be seen.
			// It loses its id, so that its failure can't displace the customer's text.
			if t.Ignored = value.Exists(); !t.Ignored {
				t.ID = ""
			}
			return fmt.Errorf("the profile takes only messages whose %s is %s", c.path, c.want)
		}
	}
	if err != nil {
		return err
	}
	zone := cmp.Or(p.zone, time.UTC)
	if t.UpdatedAt, err = readTime(get(m.updatedAt), m.updatedAt, zone); err != nil {
		return err
	}
	if p.zone != nil {
		if t.Date, err = readTime(get(m.date), m.date, zone); err != nil {
			return err
		}
	}
	if repeated != "" {
		return errors.New("the message has two different values for " + repeated)
	}
	t.Text, err = m.readText(get)
	return err
}

// top holds the plain form's values, read in one pass.
type top [len(topKeys)]gjson.Result

var topKeys = [...]string{"ticket_id", "text", "updated_at", "date"}

func readTop(message gjson.Result) (t top, repeated string) {
	message.ForEach(func(key, v gjson.Result) bool {
		if i := slices.Index(topKeys[:], key.Str); i >= 0 {
			if t[i].Exists() && t[i].Raw != v.Raw && repeated != plainForm.id {
				repeated = key.Str
			}
			t[i] = v
		}
		return true
	})
	return t, repeated
}

func (t *top) get(key string) gjson.Result { return t[slices.Index(topKeys[:], key)] }

// yieldsTo reports whether a message is in the plain form rather than the mapping's.
func (m *mapping) yieldsTo(message gjson.Result, plain *top) bool {
	if !plain.get("ticket_id").Exists() {
		return false
	}
	if !message.Get(m.id).Exists() {
		return true
	}
	readsText := slices.ContainsFunc(m.text, func(part textPart) bool { return part.path == "text" })
	return plain.get("text").Exists() &&
		(!readsText || slices.ContainsFunc(m.only, func(c condition) bool { return !message.Get(c.path).Exists() }))
}

func readID(id gjson.Result, path string) (string, error) {
	text, whole := id.Str, strings.TrimSuffix(id.Raw, ".0") // as data frames write whole numbers
	switch {
	case id.Type == gjson.Number && isDigits(strings.TrimPrefix(whole, "-")):
		text = whole
	case id.Type != gjson.String && id.Type != gjson.Null:
		return "", errors.New(path + " is neither a string nor a whole number")
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("the message has no " + path)
	case len(text) > ticket.MaxIDBytes:
		return "", fmt.Errorf("%s is over %d bytes", path, ticket.MaxIDBytes)
	case strings.ContainsAny(text, "\x00\uFFFD"): // which also finds bytes that are not UTF-8
		return "", errors.New(path + " holds a NUL or broken Unicode")
	}
	return strings.Clone(text), nil // a kept id must not keep the whole message
}

func (m *mapping) readText(get func(string) gjson.Result) (string, error) {
	var text string
	found := false
	for _, part := range m.text {
		source := get(part.path)
		found = found || source.Exists()
		pieces := []gjson.Result{source}
		if source.IsArray() && m != plainForm {
			pieces = source.Array()
		}
		for _, v := range pieces {
			piece := v.Str
			switch {
			case v.IsObject() && m != plainForm && v.Get("type").Str == "doc":
				var err error
				if piece, err = documentText(v.Raw); err != nil {
					return "", fmt.Errorf("%s is no readable Atlassian document", part.path)
				}
			case v.Type != gjson.String && v.Type != gjson.Null:
				return "", errors.New(part.path + " is not a string")
			case part.html || part.htmlIf != "" && strings.Contains(strings.ToLower(get(part.htmlIf).Str), "html"):
				piece = htmlText(piece)
			}
			if text == "" {
				text = piece
			} else if strings.TrimSpace(piece) != "" {
				text += "\n" + piece
			}
		}
	}
	if !found {
		return "", errors.New("the message has no " + m.text[len(m.text)-1].path)
	}
	return cleanInput(text)
}

// cleanInput makes a text storable. A stray byte is replaced, but a text in another encoding
// would reach the model as nonsense.
func cleanInput(text string) (string, error) {
	if !utf8.ValidString(text) {
		const strayBytes = 3
		if lost := len(text) - len(strings.ToValidUTF8(text, "")); lost > strayBytes && lost*50 > len(text) {
			return "", errors.New("the text is not UTF-8")
		}
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return strings.ReplaceAll(text, "\x00", " "), nil
}
