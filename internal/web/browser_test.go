//go:build browser

package web

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"ticketsift/store"
)

type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 900), chromedp.StartTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// press sends each character with its key-down, as a keyboard does. KeyEvent sends it apart,
// and so would type a shortcut into the field that the shortcut has just focused.
func (b browser) press(keys string) {
	for _, key := range keys {
		events := kb.Encode(key)
		if len(events) == 3 {
			events[0].Text = events[1].Text
		}
		must(chromedp.Call(b.ctx, input.DispatchKeyEvent, *events[0]))
		must(chromedp.Call(b.ctx, input.DispatchKeyEvent, *events[len(events)-1]))
	}
}

// await waits for a page that has finished loading, and for which an expression is true.
func (b browser) await(expression string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == 'complete' && !!(`+expression+`)`))
		if ok {
			return
		} else if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + '\n' + document.body.innerText`))
			b.Fatalf("never true: %s (%v)\n%s", expression, err, text)
		}
	}
}

func (b browser) awaitTicket(id string) {
	b.Helper()
	b.await(`document.title.startsWith('` + id + ` ')`)
}

func TestBrowserCorrectsByKeyboard(t *testing.T) {
	r, b := newRig(t, "ecommerce"), newBrowser(t)
	r.add("first", `<img src=x onerror="document.title='ran'">订单 2026 1011 0087 到哪了`, answer("物流查询", "", 0.9))
	r.addDoubtful("second", "third", "fourth", "fifth")
	r.awaitEvent("first", "business_check")

	b.do(chromedp.Navigate(r.url))
	b.await(`document.activeElement.name == 'name'`)
	b.press("Li\t" + sharedToken + kb.Enter)
	b.await(`document.querySelector('.rows')`)
	b.press("n")
	b.awaitTicket("first")
	b.await(`document.querySelector('.text').textContent.startsWith('<img') && !document.querySelector('main img')`)
	b.press("2e202610110087")
	b.await(`document.querySelector('.primary').innerText.startsWith('Save correction')`)
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.awaitTicket("second")
	equal(t, "row", r.scalar(`SELECT concat_ws(' ', status, category, order_id) FROM ticket_classification WHERE ticket_id = 'first'`), "ok 退换货 202610110087")
	equal(t, "by", r.entry("first").Decisions[0].By, "Li")
	r.awaitEvent("first", "closed")

	b.press("a")
	b.awaitTicket("third")
	b.press("d")
	b.awaitTicket("fourth")
	b.press("u")
	b.awaitTicket("third")
	b.press("q")
	b.await(`document.querySelectorAll('.rows li').length == 2`)
	b.press("jjxa")
	b.await(`document.querySelectorAll('.rows li').length == 1`)
	for id, want := range map[string]store.Action{"second": store.Accept, "third": store.Dismiss, "fourth": "", "fifth": store.Accept} {
		equal(t, id, r.entry(id).Decision, want)
	}
	b.press("/nothing" + kb.Enter)
	b.await(`document.body.innerText.includes('Nothing matches')`)
}

func TestBrowserEditsNestedLists(t *testing.T) {
	r, b := newRig(t, "testdata/returns.yaml"), newBrowser(t)
	r.add("t", nestedText, nestedAnswer)
	b.do(chromedp.Navigate(SignInLink(r.url, "李 梅", sharedToken)))
	b.await(`document.querySelector('.rows') && !location.hash`)
	b.press("j" + kb.Enter)
	b.awaitTicket("t")
	b.do(chromedp.Focus(chromedp.CSS(`[data-path=items] > .item > .remove`)))
	b.press(kb.Enter + kb.Enter + "BULB-1\t4\t" + kb.Enter + "dead") // remove an item, add one, and add a fault to that
	b.do(chromedp.Click(chromedp.CSS(`[data-path=address] .present`)))
	b.press("a")
	b.await(`document.body.innerText.includes('All clear')`)
	equal(t, "values", gjson.GetBytes(r.entry("t").Data, "[items.#.sku,items.1.quantity,items.1.faults,address]").Raw, `[["MUG-7","BULB-1"],4,["dead"],null]`)
}
