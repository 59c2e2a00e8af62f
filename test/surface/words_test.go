package surface

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"
)

var (
	reasonWord  = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)
	metadataKey = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)+/([\w.-]+)?$`)
	flagSetter  = regexp.MustCompile(`^(String|StringArray|StringSlice|Bool|Int|Duration)(Var)?P?$`)
)

// addWords finds what users rely on and Go does not export. It goes by value, so a constant may be renamed.
func (n names) addWords(p *sourcePackage) {
	for _, file := range p.files {
		for _, declaration := range file.Decls {
			ast.Inspect(declaration, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.ValueSpec:
					for _, name := range node.Names {
						n.addConstant(p.Defs[name])
					}
					n.addReasons(p, node.Names[0], node)
				case *ast.FuncDecl:
					n.addReasons(p, node.Name, node)
					n.addResults(p, node)
				case *ast.AssignStmt:
					n.addReasons(p, node.Lhs[0], node.Rhs[0])
				case *ast.CallExpr:
					n.addCall(p, node)
				}
				return true
			})
		}
	}
}

// text gives the value of a constant string, or nothing.
func (p *sourcePackage) text(expression ast.Expr) string {
	if value := p.Types[expression].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}

// addConstant takes the keys of labels, annotations and finalizers. An informer's index may look like one.
func (n names) addConstant(object types.Object) {
	declared, ok := object.(*types.Const)
	if !ok || declared.Val().Kind() != constant.String {
		return
	}
	name, value := strings.ToLower(declared.Name()), constant.StringVal(declared.Val())
	if metadataKey.MatchString(value) && !strings.HasPrefix(name, "by") && value+"/" != modulePrefix {
		n.add("key %s", value)
	}
}

// addReasons takes the words that are spelt out in what has "reason" in its name.
func (n names) addReasons(p *sourcePackage, name ast.Expr, within ast.Node) {
	if !strings.Contains(strings.ToLower(types.ExprString(name)), "reason") || strings.HasPrefix(p.folder, "internal/cli") {
		return
	}
	ast.Inspect(within, func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && reasonWord.MatchString(p.text(literal)) {
			n.add("reason %s", p.text(literal))
		}
		return true
	})
}

// addResults takes the constant keys that a function writes into a map of values, if that map is of results.
func (n names) addResults(p *sourcePackage, function *ast.FuncDecl) {
	add := func(holder, key ast.Expr) {
		if name := p.text(key); name != "" && spell(p.TypeOf(holder)) == "map[string]internal/core/plan.Value" {
			n.add("result %s %s", p.Name(), name)
		}
	}
	addLiteral := func(expression ast.Expr) {
		if literal, ok := expression.(*ast.CompositeLit); ok {
			for _, element := range literal.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok {
					add(literal, pair.Key)
				}
			}
		}
	}
	ofResults := func(name ast.Expr) bool { return strings.Contains(strings.ToLower(types.ExprString(name)), "results") }
	ast.Inspect(function, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.AssignStmt:
			for i, target := range node.Lhs {
				if index, ok := target.(*ast.IndexExpr); ok && ofResults(index.X) {
					add(index.X, index.Index)
				} else if ofResults(target) && i < len(node.Rhs) {
					addLiteral(node.Rhs[i])
				}
			}
		case *ast.ReturnStmt:
			if ofResults(function.Name) && len(node.Results) > 0 {
				addLiteral(node.Results[0])
			}
		case *ast.CallExpr:
			if types.ExprString(node.Fun) == "plan.Succeed" {
				addLiteral(node.Args[0])
			}
		}
		return true
	})
}

func (n names) addCall(p *sourcePackage, call *ast.CallExpr) {
	callee := types.ExprString(call.Fun)
	callee = callee[strings.LastIndex(callee, ".")+1:]
	args := call.Args
	switch {
	case (p.folder == "internal/config" || strings.HasPrefix(types.ExprString(call.Fun), "config.")) && len(args) >= 2 && p.text(args[0]) != "":
		if target, ok := p.TypeOf(args[1]).(*types.Pointer); ok {
			n.add("config %s %s", p.text(args[0]), spell(target.Elem()))
		}
	case p.Name() == "main" && flagSetter.MatchString(callee) && len(args) >= 3:
		setter := flagSetter.FindStringSubmatch(callee)
		if setter[2] != "" {
			args = args[1:]
		}
		n.add("flag %s --%s %s", p.folder, p.text(args[0]), setter[1])
		if strings.HasSuffix(callee, "P") {
			n.add("flag %s -%s is --%s", p.folder, p.text(args[1]), p.text(args[0]))
		}
	case strings.HasPrefix(p.folder, "internal/cli") && (callee == "encode" || callee == "writeJSON") && len(args) == 2:
		n.addOutput(p.TypeOf(args[1]))
	default:
		// An event's reason follows its type.
		for i := 1; i < len(args); i++ {
			if eventType := p.text(args[i-1]); (eventType == "Normal" || eventType == "Warning") && p.text(args[i]) != "" {
				n.add("reason %s", p.text(args[i]))
			}
		}
	}
}
