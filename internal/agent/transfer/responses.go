package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// validatingS3Client rejects responses that the SDK would mistake for a listing's last page or a finished upload: an empty body, a
// proxy's HTML with status 200, or a truncated page with no continuation token.
type validatingS3Client struct{ s3.HTTPClient }

func (c validatingS3Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.HTTPClient.Do(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	switch query := request.URL.Query(); {
	case query.Has("list-type"):
		return checkBody(response, "a whole listing", isS3Listing)
	case request.Method == http.MethodPost && query.Has("uploads"):
		return checkBody(response, "the start of an upload", hasUploadID)
	case request.Method == http.MethodPost && query.Has("uploadId"):
		return checkBody(response, "the receipt of an upload", func(body []byte) error {
			return xml.Unmarshal(body, &struct {
				XMLName xml.Name `xml:"CompleteMultipartUploadResult"`
			}{})
		})
	case request.Method == http.MethodPut && response.Header.Get("ETag") == "":
		return checkBody(response, "the receipt of an upload", func(body []byte) error {
			if len(body) > 0 {
				return errors.New("it has a body, and no ETag")
			}
			return nil
		})
	}
	return response, nil
}

func isS3Listing(body []byte) error {
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string
	}
	err := xml.Unmarshal(body, &page)
	if err == nil && page.IsTruncated && page.NextContinuationToken == "" {
		return errors.New("it is truncated, and has no continuation token")
	}
	return err
}

// hasUploadID rejects a response with no UploadId, on which the SDK's uploader would dereference a nil pointer.
func hasUploadID(body []byte) error {
	var started struct {
		ID string `xml:"UploadId"`
	}
	err := xml.Unmarshal(body, &started)
	if err == nil && started.ID == "" {
		return errors.New("it has no UploadId")
	}
	return err
}

// validatingGCSTransport does the same for Google's library, which accepts any JSON object as a last page or a finished upload.
type validatingGCSTransport struct{ http.RoundTripper }

func (c validatingGCSTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	// In a resumable upload, the first response has a Location, and each chunk but the last gets a 308. Neither has a receipt.
	unfinished := response.Header.Get("Location") != "" || response.Header.Get("X-Http-Status-Code-Override") == "308"
	switch query := request.URL.Query(); {
	case query.Has("uploadType") && !unfinished:
		return checkBody(response, "the receipt of an upload", hasKind("storage#object"))
	case request.Method != http.MethodGet:
		return response, nil
	case query.Has("prefix"):
		return checkBody(response, "a whole listing", hasKind("storage#objects"))
	}
	return checkProgress(request, response)
}

// checkProgress fails a download request that delivers no bytes, or that the server cannot resume. Google's library would
// otherwise resume the download forever, with no pause.
func checkProgress(request *http.Request, response *http.Response) (*http.Response, error) {
	body := bufio.NewReader(response.Body)
	_, err := body.Peek(1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err == nil && request.Header.Get("Range") != "" && response.StatusCode != http.StatusPartialContent {
		err = errors.New("the download broke off, and the server cannot resume it")
	}
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

func hasKind(kind string) func([]byte) error {
	return func(body []byte) error {
		var answer struct{ Kind string }
		err := json.Unmarshal(body, &answer)
		if err == nil && answer.Kind != kind {
			return fmt.Errorf("its kind is not %s", kind)
		}
		return err
	}
}

func checkBody(response *http.Response, wanted string, check func([]byte) error) (*http.Response, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = check(body)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer is not %s: %w (it starts %.200q)", wanted, err, body)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
