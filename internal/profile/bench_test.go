package profile

import (
	"fmt"
	"strings"
	"testing"

	"ticketsift/internal/ticket"
)

// benchmark times all that the worker asks of a profile for one ticket with a clean reply.
func benchmark(b *testing.B, p *Profile, text, reply string) {
	b.Helper()
	payload := append(appendQuoted([]byte(`{"ticket_id":"t1","text":`), text), '}')
	b.ReportAllocs()
	for b.Loop() {
		t := p.Decode(payload)
		c := p.Open(&t)
		prompt := c.Prompt()
		if c.Judge(&ticket.Attempt{Reply: reply}) || prompt == "" {
			b.Fatal(c.Hint())
		}
		if out := c.Outcome(); out.Code != ticket.CodeOK {
			b.Fatal(out.Errors)
		}
	}
}

func BenchmarkTicket(b *testing.B) {
	for _, chars := range []int{60, 600, 6000} {
		filler := strings.Repeat("快递一直没动，请尽快", chars/10-4)
		b.Run(fmt.Sprint("ecommerce/chars=", chars), func(b *testing.B) {
			benchmark(b, load(b, "ecommerce"), filler+"订单"+order+"到哪了", answer())
		})
		b.Run(fmt.Sprint("saas/chars=", chars), func(b *testing.B) {
			benchmark(b, load(b, "saas"), filler+"INV-2026-000123 wei@example.com",
				saasAnswer(`"wei@example.com"`, `["INV-2026-000123"]`))
		})
	}
	for _, fields := range []int{4, 40} {
		b.Run(fmt.Sprint("fields=", fields), func(b *testing.B) {
			var schema, reply []string
			for i := range fields {
				schema = append(schema, fmt.Sprintf("f%d: {type: string, maxLength: 40}", i))
				reply = append(reply, fmt.Sprintf(`"f%d":"a short value"`, i))
			}
			benchmark(b, withFields(b, strings.Join(schema, ", "), ""), "hello", "{"+strings.Join(reply, ",")+"}")
		})
	}
}
