package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

// guard lets in only the browser that first follows the link.
type guard struct {
	address string
	// base starts every path. A browser sends a cookie to all ports of a host, so only its path keeps it from other programs.
	base           string
	token, session string
	tokenUsed      atomic.Bool
}

const sessionCookie = "weft-session"

func newGuard(address string) *guard {
	const baseLength = 10
	return &guard{address: address, base: "/" + strings.ToLower(rand.Text()[:baseLength]) + "/", token: rand.Text(), session: rand.Text()}
}

func (g *guard) link() string { return "http://" + g.address + g.base + "?token=" + g.token }

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func (g *guard) around(pages http.Handler) http.Handler {
	pages = http.NewCrossOriginProtection().Handler(http.StripPrefix(strings.TrimSuffix(g.base, "/"), pages))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		cookie, err := r.Cookie(sessionCookie)
		admitted := err == nil && same(cookie.Value, g.session)
		switch hasToken := same(r.URL.Query().Get("token"), g.token); {
		// Another site can point a name of its own at 127.0.0.1.
		case r.Host != g.address:
			http.Error(w, "Use the address that tkn weft ui printed.", http.StatusMisdirectedRequest)
		case hasToken && (admitted || g.tokenUsed.CompareAndSwap(false, true)):
			http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: g.session, Path: g.base, HttpOnly: true, SameSite: http.SameSiteStrictMode})
			// After a redirect, the request would still count as from the page that had the link, and get no such cookie.
			w.Header().Set("Refresh", "0; url="+g.base)
			fmt.Fprintln(w, "Opening Weft…")
		case !admitted:
			http.Error(w, "This page is for the browser that first opened the link of tkn weft ui. Run that again for a new link.", http.StatusUnauthorized)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}
