package web

import (
	"crypto/sha256"
	"encoding/hex"
	"html/template"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// pages holds each page's template, by language and name.
var pages = sync.OnceValue(func() map[string]map[string]*template.Template {
	sets := map[string]map[string]*template.Template{}
	for _, lang := range languages {
		words := translator(lang)
		funcs := template.FuncMap{
			"t": words.say, "sentence": words.sentence, "reason": words.reason, "advice": words.advice, "value": words.value,
			"label": words.label, "finding": words.finding,
			"since":   func(t time.Time) string { return words.duration(time.Since(t)) },
			"seconds": func(n int64) string { return words.duration(time.Duration(n) * time.Second) },
			"age":     func(text string) string { return words.duration(readAge(text)) },
			"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
			"utc":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") },
			"asset":   func(name string) string { return "/static/" + name + "?" + assetVersion },
			"list":    func(items ...string) []string { return items },
			"pretty":  func(text []byte) string { return gjson.GetBytes(text, "@pretty").Raw },
			"figure":  func(f float64) string { return strconv.FormatFloat(f, 'f', 2, 64) },
			"inc":     func(i int) int { return i + 1 },
			"grouped": grouped, "percent": percent, "trim": strings.TrimSpace,
		}
		sets[lang] = map[string]*template.Template{}
		for _, name := range []string{"signin", "queue", "ticket", "quality", "problem"} {
			sets[lang][name] = template.Must(template.New("frame.html").Funcs(funcs).
				ParseFS(files, "templates/frame.html", "templates/controls.html", "templates/"+name+".html"))
		}
	}
	return sets
})

// assetVersion changes with the static files, so that browsers may keep them.
var assetVersion = func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*") // reading embedded files can't fail
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}()

// grouped writes an integer of any type with its thousands apart.
func grouped(n any) string { return message.NewPrinter(language.English).Sprintf("%d", n) }
