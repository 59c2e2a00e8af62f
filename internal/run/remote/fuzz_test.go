package remote

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"weft.dev/weft/internal/core/plan"
)

// row writes texts as completeRule does.
func row(texts ...string) string {
	var out strings.Builder
	for _, text := range texts {
		out.WriteString(strconv.Itoa(utf8.RuneCountInString(text)) + ":" + text)
	}
	return out.String()
}

// Results of each type arrive as they were, whatever framing they imitate.
func FuzzResultsMessage(f *testing.F) {
	f.Add("1:s", "é;3:")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		message := messageStart + row(tagString, "s"+a, b, tagArray, "a", row(a, b, ""), tagObject, "o", row(a, b), tagExitCode, "", "3") + messageEnd
		want := plan.MapOf(map[string]plan.Value{
			"s" + a: plan.Text(b), "a": plan.ListOf([]plan.Value{plan.Text(a), plan.Text(b), {}}), "o": plan.MapOf(map[string]plan.Value{a: plan.Text(b)}),
		})
		got := plan.Outcome{Results: map[string]plan.Value{}}
		if err := readMessage(message, &got); err != nil || got.ExitCode != 3 || plan.MapOf(got.Results).JSON() != want.JSON() {
			t.Errorf("got %+v, %v; want %s", got, err, want)
		}
	})
}

// A message is taken only if the rule could have written it.
func FuzzGarbledMessage(f *testing.F) {
	f.Add(row(tagArray, "a", row("x", ""), tagExitCode, "", "1", tagString, "s", ""))
	f.Fuzz(func(t *testing.T, body string) {
		if readMessage(messageStart+body+messageEnd, &plan.Outcome{Results: map[string]plan.Value{}}) != nil {
			return
		}
		if entries, _ := texts(body, 3); utf8.ValidString(body) && row(entries...) != body {
			t.Errorf("%q is read as %q", body, entries)
		}
	})
}

func TestGarbledLengths(t *testing.T) {
	for name, body := range map[string]string{"no colon": "1:s1:n0", "a sign": "1:s1:n+1:v", "a leading zero": "1:s1:n01:v"} {
		if err := readMessage(messageStart+body+messageEnd, &plan.Outcome{Results: map[string]plan.Value{}}); !errors.Is(err, errGarbled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
