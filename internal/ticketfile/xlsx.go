package ticketfile

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
)

const (
	// maxWorkbookBytes limits a workbook, and each of its parts once unpacked.
	maxWorkbookBytes = 8 << 30
	// maxStyleBytes limits the parts that are held in memory.
	maxStyleBytes = 64 << 20
	scratchSheet  = "ticketsift scratch"
)

// xlsx gives the cells of a workbook in constant memory. excelize reads its structure and applies
// its number formats, but not its rows: its row iterator keeps an index of every string in memory,
// does not tell numbers from text, and takes broken XML for the end of a sheet.
type xlsx struct {
	archive *zip.Reader
	// outline is the workbook without its cells.
	outline *excelize.File
	sheets  []sheetPart
	// strings has the shared strings end to end, and offsets where each starts, as 8 bytes.
	strings, offsets *os.File
	temporary        []*os.File
}

type sheetPart struct {
	name, path string
	hidden     bool
}

// load copies in to a temporary file, since a zip is read from its end.
func (x *xlsx) load(in io.Reader) error {
	for range 3 {
		file, err := os.CreateTemp("", "ticketsift-")
		if err != nil {
			return err
		}
		// Where an open file can be unlinked, not even a killed process leaves tickets behind.
		_ = os.Remove(file.Name())
		x.temporary = append(x.temporary, file)
	}
	x.strings, x.offsets = x.temporary[1], x.temporary[2]
	size, err := io.Copy(x.temporary[0], io.LimitReader(in, maxWorkbookBytes+1))
	if err != nil {
		return err
	}
	if size > maxWorkbookBytes {
		return errWorkbookSize
	}
	if x.archive, err = zip.NewReader(x.temporary[0], size); err != nil {
		return err
	}
	if err := x.loadOutline(); err != nil {
		return err
	}
	return x.loadParts()
}

var errWorkbookSize = fmt.Errorf("it is larger than the limit of %d GiB", maxWorkbookBytes>>30)

func (x *xlsx) loadOutline() error {
	var slim bytes.Buffer
	w := zip.NewWriter(&slim)
	var held uint64
	for _, part := range x.archive.File {
		if part.UncompressedSize64 > maxWorkbookBytes {
			return errWorkbookSize
		}
		if !slices.Contains([]string{"[Content_Types].xml", "_rels/.rels", "xl/workbook.xml", partIndex, "xl/styles.xml"}, part.Name) {
			continue
		}
		if held += max(part.UncompressedSize64, part.CompressedSize64); held > maxStyleBytes {
			return fmt.Errorf("its styles are larger than the limit of %d MiB", maxStyleBytes>>20)
		}
		if err := w.Copy(part); err != nil {
			return err
		}
	}
	err := w.Close()
	if err == nil {
		x.outline, err = excelize.OpenReader(&slim)
	}
	if err == nil && len(x.outline.GetSheetList()) == 0 {
		err = errors.New("it is another kind of zip archive: unpack it, or save it as .xlsx")
	}
	return err
}

const partIndex = "xl/_rels/workbook.xml.rels"

func (x *xlsx) loadParts() error {
	var index struct {
		Parts []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	data, err := fs.ReadFile(x.archive, partIndex)
	if err == nil {
		err = xml.Unmarshal(data, &index)
	}
	if err != nil {
		return err
	}
	paths, stringsPath := map[string]string{}, "xl/sharedStrings.xml"
	for _, part := range index.Parts {
		target, absolute := strings.CutPrefix(part.Target, "/")
		if !absolute {
			target = path.Join("xl", target)
		}
		paths[part.ID] = target
		if path.Base(part.Type) == "sharedStrings" {
			stringsPath = target
		}
	}
	for _, s := range x.outline.WorkBook.Sheets.Sheet {
		x.sheets = append(x.sheets, sheetPart{s.Name, paths[s.ID], s.State != "" && s.State != "visible"})
	}
	if _, err := x.outline.NewSheet(scratchSheet); err != nil {
		return err
	}
	// A workbook whose text is all in its sheets has no such part.
	if _, err := fs.Stat(x.archive, stringsPath); err == nil {
		return x.loadStrings(stringsPath)
	}
	return nil
}

func (x *xlsx) loadStrings(name string) error {
	items, err := x.elements(name, "si")
	if err != nil {
		return err
	}
	// The writers keep their first error for Flush.
	texts, offsets := bufio.NewWriter(x.strings), bufio.NewWriter(x.offsets)
	for offset := uint64(0); ; {
		_, _ = offsets.Write(binary.LittleEndian.AppendUint64(offsets.AvailableBuffer(), offset))
		var item richText
		if err := items.next(&item); errors.Is(err, io.EOF) {
			return errors.Join(texts.Flush(), offsets.Flush())
		} else if err != nil {
			return err
		}
		s := item.String()
		_, _ = texts.WriteString(s)
		offset += uint64(len(s))
	}
}

func (x *xlsx) sharedString(index string) (string, error) {
	var span [16]byte
	i, err := strconv.ParseUint(strings.TrimSpace(index), 10, 32)
	if err == nil {
		_, err = x.offsets.ReadAt(span[:], int64(i)*8)
	}
	if err == nil {
		start, end := binary.LittleEndian.Uint64(span[:]), binary.LittleEndian.Uint64(span[8:])
		s := make([]byte, end-start)
		if _, err = x.strings.ReadAt(s, int64(start)); err == nil { //nolint:gosec // Below maxWorkbookBytes.
			return string(s), nil
		}
	}
	return "", errors.New("a cell's text is missing from the workbook")
}

// elements reads the XML elements of one name from a part.
type elements struct {
	name    string
	budget  *io.LimitedReader
	decoder *xml.Decoder
}

func (x *xlsx) elements(part, name string) (*elements, error) {
	file, err := x.archive.Open(part)
	if err != nil {
		return nil, err
	}
	budget := &io.LimitedReader{R: file}
	return &elements{name, budget, xml.NewDecoder(budget)}, nil
}

// next returns io.EOF only at the end of a whole and well-formed part.
func (e *elements) next(into any) error {
	for {
		e.budget.N = 4 * MaxRowBytes // Escapes and markup take room too.
		token, err := e.decoder.Token()
		start, ok := token.(xml.StartElement)
		if ok = ok && start.Name.Local == e.name; ok {
			err = e.decoder.DecodeElement(into, &start)
		}
		if e.budget.N == 0 {
			return errTooLarge
		}
		if ok || err != nil {
			return err
		}
	}
}

type richText struct {
	Text string   `xml:"t"`
	Runs []string `xml:"r>t"`
}

func (r *richText) String() string { return unescape(r.Text + strings.Join(r.Runs, "")) }

// escapes matches UTF-16 units in the form that xlsx uses for what XML cannot hold.
var escapes = regexp.MustCompile(`(_x[[:xdigit:]]{4}_)+`)

func unescape(s string) string {
	return escapes.ReplaceAllStringFunc(s, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16)
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

type storedCell struct {
	Name   string   `xml:"r,attr"`
	Type   string   `xml:"t,attr"`
	Style  int      `xml:"s,attr"`
	Value  string   `xml:"v"`
	Inline richText `xml:"is"`
}

// number returns the cell's value if it is stored as a number.
func (c *storedCell) number() (float64, bool) {
	if c.Type != "" && c.Type != "n" {
		return 0, false
	}
	n, err := strconv.ParseFloat(c.Value, 64)
	return n, err == nil
}

// show returns a cell as Excel shows it.
func (x *xlsx) show(c *storedCell) (string, error) {
	n, isNumber := c.number()
	switch {
	case c.Type == "s" && c.Value != "":
		return x.sharedString(c.Value)
	case c.Type == "inlineStr":
		return c.Inline.String(), nil
	case c.Type == "b":
		return strings.ToUpper(strconv.FormatBool(c.Value == "1" || c.Value == "true")), nil
	case !isNumber:
		return unescape(c.Value), nil
	case c.Style == 0:
		return strconv.FormatFloat(n, 'f', -1, 64), nil
	}
	if err := errors.Join(x.outline.SetCellFloat(scratchSheet, "A1", n, -1, 64),
		x.outline.SetCellStyle(scratchSheet, "A1", "A1", c.Style)); err != nil {
		return "", err
	}
	return x.outline.GetCellValue(scratchSheet, "A1")
}

func (x *xlsx) close() error {
	var errs []error
	if x.outline != nil {
		errs = append(errs, x.outline.Close())
	}
	for _, file := range x.temporary {
		errs = append(errs, file.Close())
		_ = os.Remove(file.Name()) // Already gone, except on Windows.
	}
	return errors.Join(errs...)
}
