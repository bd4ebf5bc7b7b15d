package csvfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// jsonStart matches text that starts with an object, or with an array of arrays or objects, or with a string in an array.
var jsonStart = regexp.MustCompile(`^\s*(\{\s*"|\[\s*[\[{"])`)

// A record is the values of a JSON object or array, and an object's keys.
type record struct {
	keys   []string
	values []jsontext.Value
}

// convertJSON rewrites JSON records as CSV. Objects' keys become the header.
func convertJSON(text []byte) ([]byte, error) {
	records, err := readRecords(text)
	if err != nil {
		return nil, err
	}
	var converted bytes.Buffer
	var header []string
	writer := csv.NewWriter(&converted)
	for i, r := range records {
		if i == 0 && r.keys != nil {
			header = r.keys
			_ = writer.Write(header) // writing to memory cannot fail
		}
		cells, err := toCells(header, r.keys, r.values)
		if err != nil {
			return nil, fmt.Errorf("JSON record %d: %w", i+1, err)
		}
		_ = writer.Write(cells)
	}
	writer.Flush()
	return converted.Bytes(), nil
}

// readRecords returns the top-level values, as in JSON Lines, or the elements of the only one.
// If that is an object whose label field is an array, its fields are columns.
func readRecords(text []byte) ([]record, error) {
	_, values, err := readMembers(text, false)
	isObject := len(values) == 1 && values[0].Kind() == '{'
	if len(values) == 1 && values[0].Kind() == '[' {
		_, values, err = readMembers(values[0], true)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	records := make([]record, len(values))
	for i, value := range values {
		records[i].keys, records[i].values, _ = readMembers(value, hasFields(value)) // it has been validated
	}
	if isObject {
		if j := FindLabelColumn(records[0].keys, 0, ""); j >= 0 && records[0].values[j].Kind() == '[' {
			return transposeColumns(records[0])
		}
	}
	return records, nil
}

// transposeColumns returns a record for each index of an object's arrays.
func transposeColumns(table record) (records []record, _ error) {
	for j, column := range table.values {
		_, cells, _ := readMembers(column, column.Kind() == '[')
		if j == 0 {
			records = slices.Repeat([]record{{keys: table.keys}}, len(cells))
		}
		if len(cells) != len(records) {
			return nil, fmt.Errorf("the columns %.40q and %.40q have %d and %d values", table.keys[0], table.keys[j], len(records), len(cells))
		}
		for i, cell := range cells {
			records[i].values = append(records[i].values, cell)
		}
	}
	return records, nil
}

// hasFields reports whether a record is an object or a mixed array. An array of numbers stays one cell.
func hasFields(value jsontext.Value) bool {
	return value.Kind() == '{' || value.Kind() == '[' && bytes.ContainsAny(value[1:], `"[{`)
}

// readMembers returns the values in text, or those inside it if it is a container, and an object's keys.
func readMembers(text []byte, isContainer bool) (keys []string, values []jsontext.Value, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	var opening jsontext.Kind
	if isContainer {
		token, _ := decoder.ReadToken()
		opening = token.Kind()
	}
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' || !isContainer {
		if opening == '{' {
			key, _ := decoder.ReadToken()
			keys = append(keys, key.String())
		}
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		end := decoder.InputOffset()
		values = append(values, text[end-int64(len(value)):end])
	}
	return keys, values, nil
}

// toCells orders a record's values by the header.
func toCells(header, keys []string, values []jsontext.Value) ([]string, error) {
	if (header == nil) != (keys == nil) {
		return nil, errors.New("objects are mixed with other values")
	}
	cells := make([]string, max(len(header), len(values)))
	for j, value := range values {
		if keys != nil && (j >= len(header) || keys[j] != header[j]) {
			key := keys[j]
			if j = slices.Index(header, key); j < 0 {
				return nil, fmt.Errorf("the key %q is not in the first record", key)
			}
		}
		switch value.Kind() {
		case '{':
			return nil, errors.New("nested objects are not supported")
		case '"':
			unquoted, _ := jsontext.AppendUnquote(nil, value)
			cells[j] = string(unquoted)
		case 'n':
		default:
			cells[j] = strings.ReplaceAll(string(value), "\n", " ")
		}
	}
	return cells, nil
}
