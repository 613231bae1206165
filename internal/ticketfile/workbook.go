package ticketfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// maxWorkbookBytes limits a workbook's size, packed and unpacked.
	maxWorkbookBytes = 8 << 30
	// inMemoryBytes is the size above which a sheet is unpacked to a temporary file.
	inMemoryBytes = 4 << 20
	// exactBelow follows from the 15 digits that a spreadsheet keeps of a number.
	exactBelow = 1e15
)

// workbook reads one sheet of an xlsx file.
type workbook struct {
	opt    *Options
	dir    string
	file   *excelize.File
	name   string
	layout *layout
	// shown has the cells as Excel shows them.
	shown *sheet
	// stored is opened for the first id that needs it.
	stored *numbers
}

// sheet is a pass over a worksheet's rows.
type sheet struct {
	*excelize.Rows
	line int
}

func (s *sheet) advance() bool {
	s.line++
	return s.Next()
}

// openWorkbook copies in to a temporary file, since a zip is read from its end.
func openWorkbook(in io.Reader, opt *Options) (source, error) {
	dir, err := os.MkdirTemp("", "ticketsift-")
	if err != nil {
		return nil, err
	}
	w := &workbook{opt: opt, dir: dir}
	if err = w.unpack(in); err == nil {
		err = w.chooseSheet()
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *workbook) unpack(in io.Reader) error {
	packed, err := os.CreateTemp(w.dir, "*.xlsx")
	if err != nil {
		return err
	}
	size, err := io.Copy(packed, io.LimitReader(in, maxWorkbookBytes+1))
	if err = errors.Join(err, packed.Close()); err != nil {
		return err
	}
	if size > maxWorkbookBytes {
		return fmt.Errorf("the workbook is larger than the limit of %d GiB", maxWorkbookBytes>>30)
	}
	w.file, err = excelize.OpenFile(packed.Name(), excelize.Options{
		TmpDir: w.dir, UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: inMemoryBytes,
	})
	if err != nil {
		return fmt.Errorf("this is not a readable xlsx workbook: %w", err)
	}
	if len(w.file.GetSheetList()) == 0 {
		return errors.New("this is a zip archive but not an xlsx workbook: unpack it, or save it as .xlsx")
	}
	return nil
}

// chooseSheet takes the named sheet, or else the only visible one that has tickets.
func (w *workbook) chooseSheet() error {
	all := w.file.GetSheetList()
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		if w.opt.Sheet != "" {
			return !strings.EqualFold(name, w.opt.Sheet)
		}
		visible, err := w.file.GetSheetVisible(name)
		return err == nil && !visible
	})
	if len(names) == 0 {
		return fmt.Errorf("--sheet %q is not there. The sheets are %q", w.opt.Sheet, all)
	}
	search := headerSearch{opt: w.opt}
	var found []string
	for _, name := range names {
		s, err := w.findHeader(name, &search)
		switch {
		case err != nil:
			return fmt.Errorf("sheet %q: %w", name, err)
		case s == nil:
			continue
		case w.shown == nil:
			w.shown, w.name, w.layout = s, name, search.best
		default:
			_ = s.Close()
		}
		found = append(found, name)
	}
	switch len(found) {
	case 0:
		return search.failure()
	case 1:
		return nil
	}
	return fmt.Errorf("the sheets %q all hold tickets: pass --sheet, once for each run", found)
}

// findHeader returns the sheet, read up to its header, or nil if it has none.
func (w *workbook) findHeader(name string, search *headerSearch) (*sheet, error) {
	rows, err := w.file.Rows(name)
	if err != nil {
		return nil, err
	}
	s := &sheet{Rows: rows}
	for tried := 0; tried < headerRows && s.advance(); {
		row, err := s.Columns()
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		if blank(row) {
			continue
		}
		if tried++; search.try(row) {
			return s, nil
		}
	}
	return nil, s.Close()
}

func (w *workbook) next() (Row, error) {
	for w.shown.advance() {
		row, err := w.shown.Columns()
		if err != nil {
			return Row{}, fmt.Errorf("row %d: %w", w.shown.line, err)
		}
		if !w.layout.isTicket(row) {
			continue
		}
		if len(row) > len(w.layout.names) {
			w.layout = newLayout(slices.Concat(w.layout.names, make([]string, len(row)-len(w.layout.names))), w.opt)
		}
		cells := w.layout.cells(row)
		for _, i := range w.layout.id {
			if cells[i].text, err = w.exactID(cells[i].text, i); err != nil {
				return Row{}, err
			}
		}
		return w.layout.row(w.shown.line, cells, w.opt)
	}
	if err := w.shown.Error(); err != nil {
		return Row{}, err
	}
	return Row{}, io.EOF
}

var (
	// dressed matches what a number format may have changed or hidden: 7,001, 7001.00, 2.03E+11
	// or more digits than a number keeps.
	dressed = regexp.MustCompile(`^(\d[\d,]*[.,][\d.,]*(E\+\d+)?|\dE\+\d+|\d{16,})\s*$`)
	digits  = regexp.MustCompile(`^\d+$`)
)

// exactID undoes the number format of the current row's id. Leading zeros from a format stay.
func (w *workbook) exactID(shown string, column int) (string, error) {
	if !dressed.MatchString(shown) {
		return shown, nil
	}
	var err error
	if w.stored == nil {
		if w.stored, err = openNumbers(w.file, w.name); err != nil {
			return "", err
		}
	}
	stored, err := w.stored.at(w.shown.line, column)
	if err != nil || stored == "" {
		return shown, err
	}
	if number, err := strconv.ParseFloat(stored, 64); err == nil && number < exactBelow {
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	}
	return "", &RowError{w.shown.line, damagedID(shown)}
}

func (w *workbook) describe() string { return fmt.Sprintf("xlsx, sheet %q; %s", w.name, w.layout) }

func (w *workbook) close() error {
	var errs []error
	if w.shown != nil {
		errs = append(errs, w.shown.Close())
	}
	if w.stored != nil {
		errs = append(errs, w.stored.Close())
	}
	if w.file != nil {
		errs = append(errs, w.file.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(w.dir))...)
}
