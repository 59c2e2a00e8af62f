package ui

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"weft.dev/weft/internal/cli/artifacts"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
)

// This file serves what tasks have written: logs and artifacts.

// flushing sends each line at once. The logs of several pods are written side by side.
type flushing struct {
	sync.Mutex
	http.ResponseWriter
}

func (f *flushing) Write(line []byte) (int, error) {
	f.Lock()
	defer f.Unlock()
	defer f.ResponseWriter.(http.Flusher).Flush()
	return f.ResponseWriter.Write(line)
}

func (s *server) logs(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out := &flushing{ResponseWriter: w}
	args := []string{"--follow", "--tail=5000", "--", r.PathValue("name"), r.URL.Query().Get("node")}
	if err := s.execute(r.Context(), s.namespace(r), out, logs.Command, args); err != nil {
		fmt.Fprintln(out, s.env.Explain(err))
	}
}

func filesOf(t runtree.Target, n *runtree.Node) grid {
	const most = 50
	g := grid{Head: texts("Node", "Download", "")}
	found, kfp := artifacts.Beneath(n), n.KFPArtifacts()
	for _, file := range found[:min(len(found), most)] {
		address := func(page string) string {
			return urlOf(page, t.Namespace, t.Run.Name, "node", file.Path, "artifact", file.Name)
		}
		row := texts(file.Path, file.Name, "")
		row[0].URL, row[1].URL = urlOf("runs", t.Namespace, t.Run.Name, "node", file.Path), address("artifacts")
		if slices.ContainsFunc(kfp, func(a runtree.KFPArtifact) bool {
			return a.Node.FullPath == file.Path && a.Output == file.Name && a.Type.SchemaTitle == "system.Markdown"
		}) {
			row[2] = cell{Text: "Read", URL: address("markdown")}
		}
		g.Rows = append(g.Rows, row)
	}
	if len(found) > most {
		g.Pager.Range = fmt.Sprintf("The first %d of %d. Each node lists its own.", most, len(found))
	}
	return g
}

// withArtifact downloads a file or a folder, and deletes it after use. That may be a link, which only a Root keeps from leading elsewhere.
func (s *server) withArtifact(r *http.Request, use func(root *os.Root, name string) error) error {
	const name = "artifact"
	dir, err := os.MkdirTemp("", "tkn-weft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	args := []string{"get", "--to=" + filepath.Join(dir, name), "--", r.PathValue("name"), r.URL.Query().Get("node"), r.URL.Query().Get("artifact")}
	if err := s.execute(r.Context(), s.namespace(r), nil, artifacts.Command, args); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root, name)
}

// download sends a folder as a zip file. The browser only ever saves it, so nothing in it runs as part of these pages.
func (s *server) download(w http.ResponseWriter, r *http.Request) {
	attach := func(suffix string) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(r.URL.Query().Get("artifact")) + suffix}))
	}
	sending := false
	err := s.withArtifact(r, func(root *os.Root, name string) error {
		if folder, err := root.OpenRoot(name); err == nil {
			defer folder.Close()
			attach(".zip")
			sending = true
			return zipFolder(zip.NewWriter(w), folder)
		}
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		attach("")
		sending = true
		_, err = io.Copy(w, file)
		return err
	})
	switch {
	case err != nil && sending:
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	case err != nil:
		s.page("Runs", func(*http.Request) (view, error) { return view{Still: true}, err }).ServeHTTP(w, r)
	}
}

// zipFolder stores a link as a link, where the standard library's AddFS refuses it.
func zipFolder(archive *zip.Writer, folder *os.Root) error {
	err := fs.WalkDir(folder.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header, _ := zip.FileInfoHeader(info) // it has no error to return
		if header.Name, header.Method = name, zip.Deflate; entry.IsDir() {
			header.Name += "/"
		}
		content, err := archive.CreateHeader(header)
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := folder.Readlink(name)
			_, failure := io.WriteString(content, target)
			return errors.Join(err, failure)
		}
		file, err := folder.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(content, file)
		return err
	})
	return errors.Join(err, archive.Close())
}

func (s *server) readArtifact(r *http.Request, mostBytes int64) (content []byte, _ error) {
	err := s.withArtifact(r, func(root *os.Root, name string) (err error) {
		if info, err := root.Stat(name); err == nil && info.Size() > mostBytes {
			return fmt.Errorf("it is over %d MiB, so download it", mostBytes>>20)
		}
		content, err = root.ReadFile(name)
		return err
	})
	return content, err
}

// artifactPage shows what had to be downloaded.
type artifactPage struct {
	Node     link
	Markdown template.HTML
	Figures  []figure
	Metrics  []field
}

func (s *server) nodeLink(r *http.Request) link {
	node := r.URL.Query().Get("node")
	return link{plain.Text(node), urlOf("runs", s.namespace(r), r.PathValue("name"), "node", node)}
}

func (s *server) markdown(r *http.Request) (view, error) {
	const mostBytes = 1 << 20
	text, err := s.readArtifact(r, mostBytes)
	var html bytes.Buffer
	// By default goldmark leaves out raw HTML and links to scripts.
	err = errors.Join(err, goldmark.New(goldmark.WithExtensions(extension.Table)).Convert(text, &html))
	return view{Title: plain.Text(r.URL.Query().Get("artifact")), template: "artifact", Still: true, data: artifactPage{Node: s.nodeLink(r), Markdown: template.HTML(html.String())}}, err
}
