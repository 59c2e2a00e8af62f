package plain

import "testing"

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"ordinary text":     {"load[größe 表] <b>  \\n", "load[größe 表] <b>  \\n"},
		"empty":             {"", ""},
		"lines":             {"\none\r\ntwo\tthree\u2028four\n", "one two three four"},
		"colour":            {"\x1b[31mred", `\x1b[31mred`},
		"window title":      {"\x1b]0;title\a", `\x1b]0;title\a`},
		"eight-bit escape":  {"\u009b2J", `\u009b2J`},
		"invalid UTF-8":     {"\x9b2J", `\x9b2J`},
		"backspace and nul": {"no\b\b\x00\x7f", `no\b\b\x00\x7f`},
		"right to left":     {"a\u202eb", `a\u202eb`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Text(c.in); got != c.want {
				t.Errorf("Text(%q) = %q, want %q", c.in, got, c.want)
			}
		})
	}
}
