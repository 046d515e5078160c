//! Reads a table from a text file, exactly as TensorFlow's `InitializeTableFromTextFile` does.

use std::path::{Path, PathBuf};

use litemill_ir::tensor::Bytes;
use litemill_ir::{Attrs, DType, Error, Result, Table, Tensor, bail, ensure};

/// Where a key or a value comes from, besides the columns from 0 up.
const LINE_NUMBER: i64 = -1;
const WHOLE_LINE: i64 = -2;

/// The table in the file that the scalar `path` names, with keys and values of the two `dtypes`.
/// The file must lie in one of `folders`.
pub(super) fn read(path: &Tensor, attributes: &Attrs, dtypes: [DType; 2], folders: &[PathBuf]) -> Result<Table> {
    let [path] = path.strings()? else { bail!("the name of a vocabulary file must be one string") };
    let path = Path::new(str::from_utf8(path).map_err(|_| Error::new("the name of a vocabulary file must be UTF-8"))?);
    let way_out = "if the model may copy that file into its output, name the file's folder with `--assets`";
    let table = parse(&litemill_source::map_asset(path, folders, way_out)?.bytes(), attributes, dtypes);
    table.map_err(|error| error.context(path.display()).help("mend the file; TensorFlow refuses it too"))
}

fn parse(text: &Bytes, attributes: &Attrs, [key_type, value_type]: [DType; 2]) -> Result<Table> {
    // A byte-order mark is part of the first entry, since the model was trained with it there.
    let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut lines: Vec<_> = lines.collect();
    lines.pop_if(|last| last.is_empty());
    ensure!(!lines.is_empty(), "the file is empty");
    if let Ok(size) = usize::try_from(attributes.optional("vocab_size")?.unwrap_or(-1i64)) {
        ensure!(size <= lines.len(), "it has {} lines, but the model expects {size}", lines.len());
        lines.truncate(size);
    }
    if let Some(empty) = lines.iter().position(|line| line.is_empty()) {
        bail!("line {} is empty", empty + 1);
    }
    let [delimiter] = attributes.optional("delimiter")?.unwrap_or(Bytes::from("\t"))[..] else {
        bail!("the delimiter must be one byte");
    };
    let file = File { text, lines, delimiter, offset: attributes.optional("offset")?.unwrap_or(0) };
    Ok(Table {
        keys: file.column(attributes.required("key_index")?, key_type)?,
        values: file.column(attributes.required("value_index")?, value_type)?,
    })
}

struct File<'a> {
    text: &'a Bytes,
    lines: Vec<&'a [u8]>,
    delimiter: u8,
    offset: i64,
}

impl File<'_> {
    fn column(&self, index: i64, dtype: DType) -> Result<Tensor> {
        let shape = [self.lines.len()];
        if index == LINE_NUMBER {
            return Ok(Tensor::from_i64s(
                dtype,
                &shape,
                (0..shape[0] as i64).map(|line| line.wrapping_add(self.offset)),
            )?);
        }
        let fields = self.lines.iter().zip(1..).map(|(&line, number)| match index {
            WHOLE_LINE => Ok(line),
            _ => line
                .split(|&byte| byte == self.delimiter)
                .nth(index as usize)
                .ok_or_else(|| Error::new(format!("line {number} has too few columns"))),
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        Ok(match dtype {
            DType::Str => {
                Tensor::from_strings(&shape, fields.iter().map(|field| self.text.slice_ref(field)).collect())?
            }
            // TensorFlow adds the offset to columns of this type alone.
            DType::I32 => {
                Tensor::vector(numbers(&fields)?.into_iter().map(|x: i32| x.wrapping_add(self.offset as i32)).collect())
            }
            DType::I64 => Tensor::vector(numbers::<i64>(&fields)?),
            DType::F32 => Tensor::vector(numbers::<f32>(&fields)?),
            DType::F64 => Tensor::vector(numbers::<f64>(&fields)?),
            _ => bail!("a column can't be read as {dtype}"),
        })
    }
}

fn numbers<T: std::str::FromStr>(fields: &[&[u8]]) -> Result<Vec<T>> {
    let number = |(field, line): (&&[u8], usize)| {
        let number = str::from_utf8(field.trim_ascii()).ok().and_then(|text| text.parse().ok());
        number.ok_or_else(|| Error::new(format!("line {line} holds no valid number")))
    };
    fields.iter().zip(1..).map(number).collect()
}
