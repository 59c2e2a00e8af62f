package sequencer

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

const operandPattern = `('[^']*'|"[^"]*"|[^\s'"]+)`

var (
	conditionPattern = regexp.MustCompile(`^\s*` + operandPattern + `\s+(\S+)\s+` + operandPattern + `\s*$`)
	// Task names cannot contain an underscore, so any after the second belongs to the result's name.
	resultPattern  = regexp.MustCompile(`^results_([^_]+)_([-\w.]+)$`)
	integerPattern = regexp.MustCompile(`^[-+]?\d+$`)
)

// operators maps each operator to a test of the comparison's result, which is -1, 0 or 1.
var operators = map[string]func(order int) bool{
	"==": func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

// condition compares a result of one task with a literal, or with another of its results.
type condition struct {
	text, task, operator string
	left, right          operand
}

type operand struct{ task, result, literal string }

func parseCondition(text string) (condition, error) {
	tokens := conditionPattern.FindStringSubmatch(text)
	if tokens == nil {
		return condition{}, errors.New("write a value, an operator and a value with spaces between them, as in results_flip_out == 'heads'")
	}
	c := condition{text: text, operator: tokens[2]}
	if operators[c.operator] == nil {
		return c, fmt.Errorf("%.20q is not an operator; use ==, !=, <, <=, > or >=", c.operator)
	}
	var err error
	if c.left, err = parseOperand(tokens[1]); err != nil {
		return c, err
	}
	if c.right, err = parseOperand(tokens[3]); err != nil {
		return c, err
	}
	switch left, right := c.left.task, c.right.task; {
	case left == "" && right == "":
		return c, errors.New("it reads no result; write one side as results_<task>_<result>")
	case left == "":
		c.task = right
	case right == "" || right == left:
		c.task = left
	default:
		return c, fmt.Errorf("it reads both %.63q and %.63q; use the results of one task", left, right)
	}
	return c, nil
}

func parseOperand(token string) (operand, error) {
	switch result := resultPattern.FindStringSubmatch(token); {
	case result != nil:
		return operand{task: result[1], result: result[2]}, nil
	case token[0] == '\'' || token[0] == '"':
		return operand{literal: token[1 : len(token)-1]}, nil
	case integerPattern.MatchString(token):
		return operand{literal: token}, nil
	default:
		return operand{}, fmt.Errorf("%.100q is not a value; use results_<task>_<result>, an integer or quoted text", token)
	}
}

func (o operand) value(results map[string]string) (value string, present bool) {
	if o.task == "" {
		return strings.TrimSpace(o.literal), true
	}
	value, present = results[o.result]
	return strings.TrimSpace(value), present
}

func (c condition) evaluate(results map[string]string) (bool, error) {
	left, hasLeft := c.left.value(results)
	right, hasRight := c.right.value(results)
	if !hasLeft || !hasRight {
		return false, nil
	}
	order := strings.Compare(left, right)
	switch a, b := integer(left), integer(right); {
	case a != nil && b != nil:
		order = a.Cmp(b)
	case (a != nil || b != nil) && c.operator != "==" && c.operator != "!=":
		return false, fmt.Errorf("condition %.200q cannot order %.50q and %.50q, as only one is an integer", c.text, left, right)
	}
	return operators[c.operator](order), nil
}

// integer parses an integer. It returns nil for other text, and for a number so long that parsing it would be slow.
func integer(text string) *big.Int {
	const maxDigits = 1000
	if len(text) > maxDigits {
		return nil
	}
	number, _ := new(big.Int).SetString(text, 10)
	return number
}
