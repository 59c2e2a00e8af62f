package harness

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Browser is a headless Chromium, driven over WebDriver.
type Browser struct {
	tb      testing.TB
	session string
	// Downloads is the folder that it saves files in.
	Downloads string
}

// ScreenshotsVariable names a folder for Screenshot.
const ScreenshotsVariable = "WEFT_SCREENSHOTS"

// NewBrowser skips the test if chromedriver is not installed.
func NewBrowser(tb testing.TB) *Browser {
	tb.Helper()
	if _, err := exec.LookPath("chromedriver"); err != nil {
		tb.Skip("chromedriver is not installed; on Debian it is the package chromium-driver")
	}
	b := &Browser{tb: tb, Downloads: tb.TempDir()}
	driver := exec.Command("chromedriver", "--port=0")
	out, err := driver.StdoutPipe()
	b.must(err)
	b.must(driver.Start())
	tb.Cleanup(func() {
		_ = b.send(http.MethodDelete, "", nil, nil)
		_ = driver.Process.Kill()
		_ = driver.Wait()
	})
	for lines := bufio.NewScanner(out); b.session == "" && lines.Scan(); {
		if port := regexp.MustCompile(`successfully on port (\d+)`).FindStringSubmatch(lines.Text()); port != nil {
			b.session = "http://127.0.0.1:" + port[1] + "/session"
		}
	}
	var created struct{ SessionID string }
	// Every name but loopback fails to resolve, so the browser asks no other host for anything.
	b.must(b.send(http.MethodPost, "", json.RawMessage(fmt.Sprintf(`{"capabilities": {"alwaysMatch": {"goog:chromeOptions": {
		"args": ["--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server", "--window-size=1240,1100", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
		"prefs": {"download.default_directory": %q}}}}}`, b.Downloads)), &created))
	b.session += "/" + created.SessionID
	return b
}

func (b *Browser) must(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatal(err)
	}
}

func (b *Browser) send(method, path string, body, answer any) error {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		content = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(context.WithoutCancel(b.tb.Context()), method, b.session+path, content)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %.300s", method, path, data)
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(data, &struct{ Value any }{answer})
}

// Open goes to a page.
func (b *Browser) Open(url string) {
	b.tb.Helper()
	b.must(b.send(http.MethodPost, "/url", map[string]string{"url": url}, nil))
}

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) (value string) {
	b.tb.Helper()
	b.until(func() error {
		return b.send(http.MethodPost, "/execute/sync", map[string]any{"script": "return String(" + expression + ")", "args": []string{}}, &value)
	})
	return value
}

// until repeats a step, since a live page replaces its parts.
func (b *Browser) until(step func() error) {
	b.tb.Helper()
	const patience = 90 * time.Second
	err := step()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = step() {
		time.Sleep(200 * time.Millisecond)
	}
	b.must(err)
}

// Await waits until the page's text matches a pattern.
func (b *Browser) Await(pattern string) {
	b.tb.Helper()
	b.until(func() error {
		if text := b.Eval("document.body.innerText"); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("the page does not match %q:\n%s", pattern, text)
		}
		return nil
	})
}

func (b *Browser) onElement(xpath, command string, body any) {
	b.tb.Helper()
	b.until(func() error {
		var found map[string]string
		err := b.send(http.MethodPost, "/element", map[string]string{"using": "xpath", "value": xpath}, &found)
		for _, id := range found {
			err = b.send(http.MethodPost, "/element/"+id+command, body, nil)
		}
		return err
	})
}

// Click waits for an element, and clicks it.
func (b *Browser) Click(xpath string) {
	b.tb.Helper()
	b.onElement(xpath, "/click", struct{}{})
}

// Enter is that key, for Type.
const Enter = "\ue007"

// Type waits for an element, gives it the focus, and presses keys.
func (b *Browser) Type(xpath, keys string) {
	b.tb.Helper()
	b.onElement(xpath, "/value", map[string]string{"text": keys})
}

// Emulate sets the window's width, and the colour scheme: light or dark.
func (b *Browser) Emulate(width int, scheme string) {
	b.tb.Helper()
	for _, command := range []string{
		fmt.Sprintf(`{"cmd": "Emulation.setDeviceMetricsOverride", "params": {"width": %d, "height": 950, "deviceScaleFactor": 1, "mobile": false}}`, width),
		fmt.Sprintf(`{"cmd": "Emulation.setEmulatedMedia", "params": {"features": [{"name": "prefers-color-scheme", "value": %q}]}}`, scheme),
	} {
		b.must(b.send(http.MethodPost, "/goog/cdp/execute", json.RawMessage(command), nil))
	}
}

// Screenshot saves the window, if ScreenshotsVariable is set.
func (b *Browser) Screenshot(name string) {
	b.tb.Helper()
	if folder := strings.TrimSpace(os.Getenv(ScreenshotsVariable)); folder != "" {
		var image []byte
		b.must(b.send(http.MethodGet, "/screenshot", nil, &image))
		b.must(os.WriteFile(filepath.Join(folder, name+".png"), image, 0o600))
	}
}
