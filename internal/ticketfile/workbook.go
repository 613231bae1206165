package ticketfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// exactBelow follows from the 15 digits that a spreadsheet keeps of a number.
const exactBelow = 1e15

// workbook reads the tickets on one sheet of an xlsx file.
type workbook struct {
	xlsx
	opt    *Options
	sheet  *sheet
	layout *layout
}

// sheet is a pass over a worksheet's rows.
type sheet struct {
	name string
	rows *elements
	line int
}

func openWorkbook(in io.Reader, opt *Options) (source, error) {
	w := &workbook{opt: opt}
	err := w.load(in)
	if err != nil {
		err = fmt.Errorf("this is not a readable xlsx workbook: %w", err)
	} else {
		err = w.chooseSheet()
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// chooseSheet takes the named sheet, or else the only visible one that has tickets.
func (w *workbook) chooseSheet() error {
	search := headerSearch{opt: w.opt}
	var all, found []string
	searched := false
	for _, part := range w.sheets {
		all = append(all, part.name)
		if w.opt.Sheet == "" && part.hidden || w.opt.Sheet != "" && !strings.EqualFold(part.name, w.opt.Sheet) {
			continue
		}
		searched = true
		s, err := w.findHeader(part, &search)
		if err != nil {
			return err
		}
		if s != nil {
			w.sheet, w.layout, found = s, search.best, append(found, part.name)
		}
	}
	switch {
	case !searched:
		return fmt.Errorf("--sheet %q is not there. The sheets are %q", w.opt.Sheet, all)
	case len(found) == 0:
		return search.failure()
	case len(found) > 1:
		return fmt.Errorf("the sheets %q all hold tickets: pass --sheet, once for each run", found)
	}
	return nil
}

// findHeader returns the sheet, read up to its header, or nil if it has none.
func (w *workbook) findHeader(part sheetPart, search *headerSearch) (*sheet, error) {
	rows, err := w.elements(part.path, "row")
	if err != nil {
		return nil, fmt.Errorf("sheet %q: %w", part.name, err)
	}
	s := &sheet{name: part.name, rows: rows}
	for tried := 0; tried < headerRows; {
		row, _, err := w.read(s)
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, err
		case blank(row):
			continue
		case search.try(row):
			return s, nil
		}
		tried++
	}
	return nil, nil
}

// read returns the next row as it is shown, and its cells that are numbers, by column.
func (w *workbook) read(s *sheet) (row []string, numbers map[int]float64, err error) {
	stored := struct {
		Number int          `xml:"r,attr"`
		Cells  []storedCell `xml:"c"`
	}{Number: s.line + 1}
	if err := s.rows.next(&stored); errors.Is(err, io.EOF) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, fmt.Errorf("sheet %q is unreadable after row %d: %w", s.name, s.line, err)
	}
	s.line, numbers = stored.Number, map[int]float64{}
	column, size := 0, 0
	for i := range stored.Cells {
		c := &stored.Cells[i]
		column++
		if named, _, err := excelize.CellNameToCoordinates(c.Name); err == nil {
			column = named
		}
		shown, err := w.show(c)
		if size += len(shown); size > MaxRowBytes {
			err = errTooLarge
		}
		if err != nil {
			return nil, nil, &RowError{s.line, err.Error()}
		}
		if n, ok := c.number(); ok {
			numbers[column-1] = n
		}
		if shown != "" {
			row = append(row, make([]string, max(column-len(row), 0))...)
			row[column-1] = shown
		}
	}
	return row, numbers, nil
}

func (w *workbook) next() (Row, error) {
	for {
		row, numbers, err := w.read(w.sheet)
		if err != nil {
			return Row{}, err
		}
		if blank(row) {
			continue
		}
		if again := w.layout.headerAgain(row, w.opt); again != nil {
			w.layout = again
			continue
		}
		if extra := len(row) - len(w.layout.names); extra > 0 {
			w.layout = newLayout(slices.Concat(w.layout.names, make([]string, extra)), w.opt)
		}
		cells := w.layout.cells(row)
		for _, i := range w.layout.id {
			// A format may give an id its zeros or a prefix, but 7,001.00 and 7.00E+03 are 7001.
			switch n, ok := numbers[i]; {
			case ok && n >= exactBelow:
				return Row{}, &RowError{w.sheet.line, damagedID(cells[i].text)}
			case ok && strings.ContainsAny(cells[i].text, ".,+"):
				cells[i].text = strconv.FormatFloat(n, 'f', -1, 64)
			}
		}
		return w.layout.row(w.sheet.line, cells, w.opt)
	}
}

func (w *workbook) describe() string {
	return fmt.Sprintf("xlsx, sheet %q; %s", w.sheet.name, w.layout)
}
