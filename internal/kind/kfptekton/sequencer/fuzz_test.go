package sequencer

import (
	"strconv"
	"strings"
	"testing"
)

// A condition that is taken reads a task, holds exactly when its opposite does not, and agrees with its mirror image.
func FuzzCondition(f *testing.F) {
	f.Add(`results_flip_out == 'heads or tails'`, "heads or tails\n")
	f.Add(` -07 <= results_count_a_b `, "+3")
	f.Add(`results_t_a > results_t_b`, "x")
	opposites := map[string]string{"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
	mirror := strings.NewReplacer("<", ">", ">", "<")
	f.Fuzz(func(t *testing.T, text, value string) {
		c, err := parseCondition(text)
		if err != nil {
			return
		}
		if absent, err := c.evaluate(nil); c.task == "" || absent || err != nil {
			t.Fatalf("it reads the task %q, and with no results gives %v, %v", c.task, absent, err)
		}
		tokens := conditionPattern.FindStringSubmatch(text)
		results := map[string]string{c.left.result: "5", c.right.result: value}
		judge := func(left, operator, right string) (met, judged bool) {
			other, err := parseCondition(left + " " + operator + " " + right)
			if err != nil {
				t.Fatal(err)
			}
			met, err = other.evaluate(results)
			return met, err == nil
		}
		met, err := c.evaluate(results)
		if opposite, judged := judge(tokens[1], opposites[c.operator], tokens[3]); judged != (err == nil) || judged && opposite == met {
			t.Errorf("it gives %v, %v, and its opposite %v", met, err, opposite)
		}
		if mirrored, judged := judge(tokens[3], mirror.Replace(c.operator), tokens[1]); judged != (err == nil) || mirrored != met {
			t.Errorf("it gives %v, %v, and its mirror image %v", met, err, mirrored)
		}
		if number, err := strconv.ParseInt(value, 10, 64); err == nil && len(value) < 100 {
			results["n"] = value
			if less, _ := judge("results_t_n", "<", "10"); less != (number < 10) {
				t.Errorf("%s < 10 gives %v", value, less)
			}
		}
	})
}
