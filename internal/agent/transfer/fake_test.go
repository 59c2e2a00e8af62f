package transfer

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"html"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// fake is the bucket "b" on loopback, in S3's protocol and in Google's. A page of its listings has two objects.
type fake struct {
	*httptest.Server
	routes *http.ServeMux

	mutex   sync.Mutex
	objects map[string]string
	// parts are those of unfinished uploads, by key and then by number or offset.
	parts map[string]map[int]string
	// requests has the name of each that came.
	requests []string
	// faultFor may give a fault in place of the right answer.
	faultFor func(name string, r *http.Request) fault
}

// fault answers a request. It may call right, which does what was asked and gives the answer for that.
type fault func(w http.ResponseWriter, r *http.Request, right func() *httptest.ResponseRecorder)

func startFake(t *testing.T, objects map[string]string) *fake {
	t.Helper()
	f := &fake{routes: http.NewServeMux()}
	f.reset(objects, nil)
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /b": f.listS3, "GET /b/{key...}": f.get, "PUT /b/{key...}": f.putS3, "POST /b/{key...}": f.multipartS3, "DELETE /b/{key...}": f.remove,
		"GET /storage/v1/b/b/o": f.listGCS, "POST /upload/storage/v1/b/b/o": f.putGCS, "DELETE /storage/v1/b/b/o/{key...}": f.remove,
		"POST /token": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
		},
	} {
		f.routes.HandleFunc(pattern, handler)
	}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", f.URL)
	return f
}

func (f *fake) reset(objects map[string]string, faultFor func(string, *http.Request) fault) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.objects, f.parts, f.requests, f.faultFor = map[string]string{}, map[string]map[int]string{}, nil, faultFor
	maps.Copy(f.objects, objects)
}

func (f *fake) state() (objects map[string]string, requests []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return maps.Clone(f.objects), slices.Clone(f.requests)
}

var googleKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// keys is a Secret for both protocols.
func (f *fake) keys(t *testing.T) map[string]string {
	t.Helper()
	key, err := googleKey()
	check(t, err)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "weft@example.com", "token_uri": f.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	check(t, err)
	return map[string]string{"endpoint": f.URL, "accesskey": "weft", "secretkey": "weft-secret", "gcs-key.json": string(account)}
}

// nameOf is the same for a request and its repeats.
func nameOf(r *http.Request) string {
	query := r.URL.Query()
	maps.DeleteFunc(query, func(key string, _ []string) bool {
		return slices.Contains([]string{"alt", "prettyPrint", "projection", "x-id", "max-keys", "maxResults"}, key) || query.Get(key) == "" || query.Get(key) == "false"
	})
	return strings.TrimSpace(fmt.Sprint(r.Method, " ", r.URL.Path, " ", query.Encode(), " ", r.Header.Get("Content-Range")))
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+1+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	r.Body = io.NopCloser(body)
	right := func() *httptest.ResponseRecorder {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		answer := httptest.NewRecorder()
		if given := r.Header.Get("Authorization"); given != "Bearer granted" && !strings.HasPrefix(given, "AWS4-") && r.URL.Path != "/token" {
			answer.WriteHeader(http.StatusUnauthorized)
		} else {
			f.routes.ServeHTTP(answer, r)
		}
		return answer
	}
	var misbehave fault
	f.mutex.Lock()
	f.requests = append(f.requests, nameOf(r))
	if f.faultFor != nil {
		misbehave = f.faultFor(nameOf(r), r)
	}
	f.mutex.Unlock()
	if misbehave != nil {
		misbehave(w, r, right)
		return
	}
	answer := right()
	send(w, answer, answer.Body.Len(), answer.Body.Len())
}

// send promises so many bytes of an answer, and sends so many.
func send(w http.ResponseWriter, answer *httptest.ResponseRecorder, promised, sent int) {
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", strconv.Itoa(promised))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:sent]) // the client may have gone
}

func (f *fake) page(prefix, after, most string) (keys []string, next string) {
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		if strings.HasPrefix(key, prefix) && key > after {
			keys = append(keys, key)
		}
	}
	size, _ := strconv.Atoi(most)
	size = min(max(size, 1), 2)
	if len(keys) > size {
		return keys[:size], keys[size-1]
	}
	return keys, ""
}

func (f *fake) listS3(w http.ResponseWriter, r *http.Request) {
	keys, next := f.page(r.FormValue("prefix"), r.FormValue("continuation-token"), r.FormValue("max-keys"))
	fmt.Fprintf(w, "<ListBucketResult><IsTruncated>%t</IsTruncated>", next != "")
	if next != "" {
		fmt.Fprintf(w, "<NextContinuationToken>%s</NextContinuationToken>", html.EscapeString(next))
	}
	for _, key := range keys {
		fmt.Fprintf(w, "<Contents><Key>%s</Key><LastModified>2026-01-01T00:00:00Z</LastModified><Size>%d</Size></Contents>", html.EscapeString(key), len(f.objects[key]))
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (f *fake) listGCS(w http.ResponseWriter, r *http.Request) {
	keys, next := f.page(r.FormValue("prefix"), r.FormValue("pageToken"), r.FormValue("maxResults"))
	items := make([]string, len(keys))
	for i, key := range keys {
		items[i] = f.resource(key)
	}
	fmt.Fprintf(w, `{"kind": "storage#objects", "nextPageToken": %q, "items": [%s]}`, next, strings.Join(items, ","))
}

func (f *fake) resource(key string) string {
	return fmt.Sprintf(`{"kind": "storage#object", "bucket": "b", "name": %q, "size": "%d"}`, key, len(f.objects[key]))
}

func (f *fake) get(w http.ResponseWriter, r *http.Request) {
	if content, found := f.objects[r.PathValue("key")]; found {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		return
	}
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprint(w, "<Error><Code>NoSuchKey</Code></Error>")
}

func (f *fake) remove(w http.ResponseWriter, r *http.Request) {
	delete(f.objects, r.PathValue("key"))
	w.WriteHeader(http.StatusNoContent)
}

func text(body io.Reader) string {
	var content strings.Builder
	_, _ = io.Copy(&content, body) // it is in memory
	return content.String()
}

func (f *fake) addPart(key string, place int, content string) {
	if f.parts[key] == nil {
		f.parts[key] = map[int]string{}
	}
	f.parts[key][place] = content
}

func (f *fake) joinParts(key string) {
	f.objects[key] = ""
	for _, place := range slices.Sorted(maps.Keys(f.parts[key])) {
		f.objects[key] += f.parts[key][place]
	}
}

func (f *fake) putS3(w http.ResponseWriter, r *http.Request) {
	if number, err := strconv.Atoi(r.URL.Query().Get("partNumber")); err == nil {
		f.addPart(r.PathValue("key"), number, text(r.Body))
	} else {
		f.objects[r.PathValue("key")] = text(r.Body)
	}
	w.Header().Set("ETag", `"tag"`)
}

func (f *fake) multipartS3(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("uploads") {
		delete(f.parts, r.PathValue("key"))
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		return
	}
	f.joinParts(r.PathValue("key"))
	fmt.Fprint(w, `<CompleteMultipartUploadResult><ETag>"tag"</ETag></CompleteMultipartUploadResult>`)
}

func (f *fake) putGCS(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	key := query.Get("name")
	switch {
	case query.Has("upload_id"):
		var offset int
		span := r.Header.Get("Content-Range")
		_, _ = fmt.Sscanf(span, "bytes %d-", &offset) // an empty last chunk has none, and no test sends one
		f.addPart(key, offset, text(r.Body))
		if strings.HasSuffix(span, "/*") {
			w.Header().Set("X-Http-Status-Code-Override", "308")
			return
		}
		f.joinParts(key)
	case query.Get("uploadType") == "resumable":
		delete(f.parts, key)
		w.Header().Set("Location", f.URL+r.URL.RequestURI()+"&upload_id=1")
		return
	default:
		_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		// The content is the last part.
		parts := multipart.NewReader(r.Body, parameters["boundary"])
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			f.objects[key] = text(part)
		}
	}
	fmt.Fprint(w, f.resource(key))
}
