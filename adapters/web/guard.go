package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
)

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// local lets in only this machine, and only under a name that no DNS record can point here.
func local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		host := (&url.URL{Host: r.Host}).Hostname()
		named, _ := netip.ParseAddr(host)
		if !peer.Addr().IsLoopback() || host != "localhost" && !named.IsLoopback() {
			http.Error(w, "The web chat answers only on this machine. Open the link that ompbot printed.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// authorised lets in only our own page, with the token. The token comes in a header, because
// a browser would hand a cookie to every other server on localhost as well.
func (c *Chat) authorised(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		if origin != "" && origin != "http://"+r.Host || site != "" && site != "same-origin" {
			http.Error(w, "The web chat takes no requests from other pages.", http.StatusForbidden)
			return
		}
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.token.Reveal())) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Open the link that ompbot printed when it last started.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
