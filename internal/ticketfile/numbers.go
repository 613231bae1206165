package ticketfile

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"
)

// numbers is a pass over a worksheet that tells numbers from text, which excelize can do only
// with the whole sheet in memory. A long id is exact as text, and damaged as a number.
type numbers struct {
	*zip.ReadCloser
	sheet *xml.Decoder
	row   storedRow
}

type storedRow struct {
	Number int `xml:"r,attr"`
	Cells  []struct {
		Name  string `xml:"r,attr"`
		Type  string `xml:"t,attr"`
		Value string `xml:"v"`
	} `xml:"c"`
}

func openNumbers(file *excelize.File, name string) (*numbers, error) {
	archive, err := zip.OpenReader(file.Path)
	if err != nil {
		return nil, err
	}
	part, err := openSheetPart(archive, file, name)
	if err != nil {
		_ = archive.Close()
		return nil, fmt.Errorf("sheet %q: %w", name, err)
	}
	return &numbers{ReadCloser: archive, sheet: xml.NewDecoder(part)}, nil
}

func openSheetPart(archive fs.FS, file *excelize.File, name string) (fs.File, error) {
	var index struct {
		Parts []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	data, err := fs.ReadFile(archive, "xl/_rels/workbook.xml.rels")
	if err == nil {
		err = xml.Unmarshal(data, &index)
	}
	if err != nil {
		return nil, err
	}
	for _, sheet := range file.WorkBook.Sheets.Sheet {
		for _, part := range index.Parts {
			if sheet.Name != name || part.ID != sheet.ID {
				continue
			}
			if target, absolute := strings.CutPrefix(part.Target, "/"); absolute {
				return archive.Open(target)
			}
			return archive.Open(path.Join("xl", part.Target))
		}
	}
	return nil, fs.ErrNotExist
}

// at returns the number in a cell as it is stored, or "" if the cell holds none.
// Rows count from 1 and must be asked for in order; columns count from 0.
func (n *numbers) at(row, column int) (string, error) {
	for n.row.Number < row {
		token, err := n.sheet.Token()
		if err != nil {
			return "", fmt.Errorf("row %d is unreadable: %v", row, err) //nolint:errorlint // io.EOF must not pass for the end.
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "row" {
			n.row = storedRow{Number: n.row.Number + 1}
			if err := n.sheet.DecodeElement(&n.row, &start); err != nil {
				return "", err
			}
		}
	}
	place := 0
	for _, c := range n.row.Cells {
		place++
		if named, _, err := excelize.CellNameToCoordinates(c.Name); err == nil {
			place = named
		}
		if place == column+1 && (c.Type == "" || c.Type == "n") {
			return c.Value, nil
		}
	}
	return "", nil
}
