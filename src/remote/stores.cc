#include "remote/stores.h"

namespace bergy {

std::shared_ptr<Storage> any_storage(const Properties&, std::shared_ptr<Runtime>, VendedProperties) {
  return local_storage();
}

}  // namespace bergy
