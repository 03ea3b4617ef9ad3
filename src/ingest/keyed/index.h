// Where the row with each key lies in one table. It lasts as long as the stream runs.
#pragma once

namespace bergy::stream {

class KeyIndex {};

}  // namespace bergy::stream
