// Package browser opens a page in headless Chromium, for tests and screenshots.
package browser

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"ompbot/e2e/room"
)

// Page is one tab. Its methods fail the test when a step takes longer than room.Patience.
type Page struct {
	t   testing.TB
	ctx context.Context
}

// Open starts a browser that lasts until the test ends and can reach only loopback.
// It fails the test if there is none on PATH.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(find(t)),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(room.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	// The browser lives as long as the context of its first step.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	page := &Page{t: t, ctx: ctx}
	page.Do(chromedp.EmulateViewport(1000, 800), chromedp.Navigate(url))
	return page
}

func find(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("chromium is not on PATH: install it with your package manager")
	return ""
}

// Run does one step and returns its result.
func Run[T any](p *Page, step chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, room.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, step)
	if err != nil {
		shown, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		p.t.Fatalf("browser: %v. The page shows:\n%.4000s", err, shown)
	}
	return result
}

// Do does steps in order.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	Run(p, chromedp.Steps(steps...))
}

// Await waits until a JavaScript expression is truthy.
func (p *Page) Await(expression string) {
	p.t.Helper()
	Run(p, chromedp.Evaluate[bool](`new Promise(function check(done) {
		(`+expression+`) ? done(true) : setTimeout(check, 20, done);
	})`, chromedp.EvalAwaitPromise))
}

// AwaitText waits until the page shows the text.
func (p *Page) AwaitText(text string) {
	p.t.Helper()
	p.Await("document.body.innerText.includes(" + strconv.Quote(text) + ")")
}

// Press waits for a button with this label, and clicks the first.
func (p *Page) Press(label string) {
	p.t.Helper()
	p.Await(`[...document.querySelectorAll("button")].some((button) =>
		button.innerText === ` + strconv.Quote(label) + ` && button.checkVisibility() && !button.ariaBusy && !button.click())`)
}

// Type presses keys in the first element that a CSS selector finds. "\r" is Enter.
func (p *Page) Type(selector, keys string) {
	p.t.Helper()
	element := "document.querySelector(" + strconv.Quote(selector) + ")"
	p.Await(element + " && !" + element + ".focus()")
	for i, line := range strings.Split(keys, "\r") {
		if i > 0 {
			p.Do(chromedp.Func(pressEnter))
		}
		p.Do(chromedp.KeyEvent(line))
	}
}

// pressEnter sends key and character as one event, so that the page can cancel both.
func pressEnter(ctx context.Context, _ *chromedp.Target) error {
	_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: "keyDown", Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: '\r',
	})
	return err
}

// Look is a screen's size in CSS pixels, and its colour scheme.
type Look struct {
	Width, Height int64
	Dark          bool
}

// Screenshot changes to a look, and returns a PNG at twice its size.
func (p *Page) Screenshot(look Look) []byte {
	p.t.Helper()
	scheme := "light"
	if look.Dark {
		scheme = "dark"
	}
	p.Do(
		chromedp.EmulateViewport(look.Width, look.Height, chromedp.EmulateScale(2)),
		chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			return err
		}),
	)
	Run(p, chromedp.Evaluate[bool](`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`,
		chromedp.EvalAwaitPromise))
	return Run(p, chromedp.CaptureScreenshot())
}
