package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// uses lists the free variables of an expression, each with the constant fields selected from it.
func uses(root ast.Expr) []Reference {
	var found []Reference
	var visit func(e ast.Expr, bound []string)
	visit = func(e ast.Expr, bound []string) {
		if path := constantPath(e); path != nil {
			if !slices.Contains(bound, path[0]) {
				found = append(found, Reference{Source: strings.Join(path, "."), Path: path})
			}
			return
		}
		if e.Kind() == ast.ComprehensionKind {
			loop := e.AsComprehension()
			visit(loop.IterRange(), bound)
			visit(loop.AccuInit(), bound)
			inside := append(slices.Clone(bound), loop.IterVar(), loop.IterVar2(), loop.AccuVar())
			for _, part := range []ast.Expr{loop.LoopCondition(), loop.LoopStep(), loop.Result()} {
				visit(part, inside)
			}
			return
		}
		for _, child := range ast.NavigateExpr(ast.NewAST(root, nil), e).Children() {
			visit(child, bound)
		}
	}
	visit(root, nil)
	return found
}

// constantPath reads a.b["c"] as a, b, c, and anything else as nil.
func constantPath(e ast.Expr) []string {
	var operand ast.Expr
	var field string
	switch e.Kind() {
	case ast.IdentKind:
		return []string{e.AsIdent()}
	case ast.SelectKind:
		operand, field = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case ast.CallKind:
		call := e.AsCall()
		if !slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) {
			return nil
		}
		key, constant := call.Args()[1].AsLiteral().(types.String)
		if !constant {
			return nil
		}
		operand, field = call.Args()[0], string(key)
	default:
		return nil
	}
	if path := constantPath(operand); path != nil {
		return append(path, field)
	}
	return nil
}

func comparedWithNumber(root ast.Expr, free []Reference) (compared []Reference) {
	comparisons := []string{operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || !slices.Contains(comparisons, e.AsCall().FunctionName()) {
			return
		}
		sides := e.AsCall().Args()
		for i, side := range sides {
			switch sides[1-i].AsLiteral().(type) {
			case types.Int, types.Uint, types.Double, types.Bool:
				path := constantPath(side)
				if at := slices.IndexFunc(free, func(use Reference) bool { return slices.Equal(use.Path, path) }); at >= 0 {
					compared = append(compared, free[at])
				}
			}
		}
	}))
	return compared
}
