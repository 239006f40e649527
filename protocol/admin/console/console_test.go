package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(target, etag string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("If-None-Match", etag)
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, r)
	return w
}

// eachFile gives the path at which each embedded file is served.
func eachFile(t *testing.T, visit func(target string)) {
	t.Helper()
	err := fs.WalkDir(static, "static", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			visit(Prefix + strings.TrimPrefix(name, "static/"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	eachFile(t, func(target string) {
		w := get(target, "")
		if h := w.Header(); w.Code != http.StatusOK || h.Get("Content-Type") == "" || h.Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d, headers %v", target, w.Code, h)
		}
		if again := get(target, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: status %d", target, again.Code)
		}
	})
}

func TestEveryFileThatIsAskedForExists(t *testing.T) {
	reference := regexp.MustCompile(`(?: from |import\(|href=|src=)"([^"]+)"`)
	references := 0
	check := func(target string) {
		for _, match := range reference.FindAllStringSubmatch(get(target, "").Body.String(), -1) {
			references++
			if get(path.Join(path.Dir(target), match[1]), "").Code != http.StatusOK {
				t.Errorf("%s asks for %s, which is not served", target, match[1])
			}
		}
	}
	check("/")
	eachFile(t, func(target string) {
		if path.Ext(target) == ".js" {
			check(target)
		}
	})
	if references == 0 {
		t.Error("no file refers to another")
	}
}

func TestNoScriptParsesHTML(t *testing.T) {
	sink := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|setHTML|document\.write|DOMParser|createContextualFragment|srcdoc`)
	eachFile(t, func(target string) {
		if found := sink.FindString(get(target, "").Body.String()); found != "" {
			t.Errorf("%s uses %s: build elements with lib/dom.js", target, found)
		}
	})
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, target := range []string{Prefix, Prefix + "lib", Prefix + "lib/", Prefix + "missing.js", Prefix + "../console.go"} {
		if w := get(target, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", target, w.Code)
		}
	}
}
