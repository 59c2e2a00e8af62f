package fingerprint

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

// immutableRefs contains, for each of Tekton's resolvers, the param that can name content immutably, and the form in which it does.
var immutableRefs = map[tektonv1.ResolverName]struct {
	param string
	form  *regexp.Regexp
}{
	"git":     {"revision", regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)},
	"bundles": {"bundle", regexp.MustCompile(`@sha(256|512):[0-9a-f]+$`)},
	"http":    {"digest", regexp.MustCompile(`^sha(256|512):[0-9a-f]+$`)},
}

// followReference follows a name or a resolver. These are resolved in the scope outer, and the body itself in the scope in.
func followReference[T any](c *collector, kind, name string, resolver tektonv1.ResolverRef, outer, in scope, into func(*T)) {
	params := map[string]string{}
	for _, param := range resolver.Params {
		params[param.Name] = outer.substitute(param.Value.StringVal)
	}
	switch pin, pinnable := immutableRefs[resolver.Resolver]; {
	case resolver.Resolver == "":
		follow(c, kind, outer.substitute(name), in, into)
	case resolver.Resolver == "cluster" && c.isOwnNamespace(params["namespace"]) && strings.EqualFold(cmp.Or(params["kind"], kind), kind):
		follow(c, kind, params["name"], in, into)
	case pinnable && pin.form.MatchString(params[pin.param]):
		c.Fetched = true
		c.addOpaque("", in)
	default:
		c.addOpaque(fmt.Sprintf("%s that the %.63s resolver fetches", partDefinition, resolver.Resolver), in)
	}
}

// isOwnNamespace is false for an empty namespace, since the resolver's own settings then decide.
func (c *collector) isOwnNamespace(namespace string) bool {
	return !c.remote && (namespace == c.namespace || namespace == "$(context.taskRun.namespace)" || namespace == "$(context.pipelineRun.namespace)")
}
