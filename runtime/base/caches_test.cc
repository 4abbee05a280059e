// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>

#include "runtime/base/lru_cache.h"
#include "runtime/base/weight_store.h"

namespace linnet {
namespace {

TEST(LruCache, DropsWhatWasUsedLongestAgo) {
  LruCache<int> cache;
  cache.insert("a", 1, 4, 10);
  cache.insert("b", 2, 4, 10);
  EXPECT_EQ(*cache.find("a"), 1);
  cache.insert("c", 3, 4, 10);
  EXPECT_EQ(cache.find("b"), nullptr);
  EXPECT_EQ(*cache.find("a"), 1);
  EXPECT_EQ(*cache.find("c"), 3);
}

TEST(LruCache, KeepsPartOfALongCycleAndThenLearnsAShortOne) {
  LruCache<int> cache;
  const auto hits_in_lap = [&](int first, int count) {
    int hits = 0;
    for (int key = first; key < first + count; ++key) {
      cache.find(std::to_string(key)) != nullptr ? ++hits
                                                 : cache.insert(std::to_string(key), key, 1, 100);
    }
    return hits;
  };
  hits_in_lap(0, 150);
  EXPECT_GT(hits_in_lap(0, 150), 75);
  for (int lap = 0; lap < 50; ++lap) hits_in_lap(1000, 5);
  EXPECT_EQ(hits_in_lap(1000, 5), 5);
}

TEST(LruCache, KeepsANewValueWhateverItCosts) {
  LruCache<int> cache;
  cache.insert("small", 1, 1, 10);
  EXPECT_EQ(cache.insert("huge", 2, 99, 10), 2);
  EXPECT_EQ(cache.find("small"), nullptr);
  EXPECT_EQ(*cache.find("huge"), 2);
  // Evicting the huge value frees its whole cost.
  cache.insert("a", 3, 5, 10);
  cache.insert("b", 4, 5, 10);
  EXPECT_EQ(cache.find("huge"), nullptr);
  EXPECT_EQ(*cache.find("a"), 3);
}

TEST(LruCache, OwnsKeysOfAnyBytesAndNeverMovesAValue) {
  LruCache<int> cache;
  std::string key(2, '\0');
  const int* first = &cache.insert(key, 0, 1, 1000);
  for (int i = 1; i < 200; ++i) {
    key[1] = static_cast<char>(i);
    cache.insert(key, i, 1, 1000);
  }
  EXPECT_EQ(cache.find(std::string(2, '\0')), first);
  EXPECT_EQ(cache.find(std::string(1, '\0')), nullptr);
  EXPECT_EQ(*cache.find(std::string{'\0', '\7'}), 7);
}

TEST(WeightStore, AnEntryAndItsSourcesLastWhileSomeoneHoldsIt) {
  WeightStore store;
  auto source = std::make_shared<int>(1);
  const std::weak_ptr<int> watched = source;
  WeightStore::Bytes held = store.insert({1, 2}, std::make_shared<int>(7), {std::move(source)});
  EXPECT_EQ(*static_cast<const int*>(held.get()), 7);
  EXPECT_EQ(store.find({1, 2}), held);
  EXPECT_EQ(store.find({1, 3}), nullptr);
  EXPECT_FALSE(watched.expired());
  held = nullptr;
  EXPECT_EQ(store.find({1, 2}), nullptr);
  EXPECT_TRUE(watched.expired());
}

TEST(WeightStore, EntriesThatComeAndGoDisplaceNone) {
  WeightStore store;
  const WeightStore::Bytes held = store.insert({0, 0}, std::make_shared<int>(), {});
  for (uint64_t i = 1; i < 100; ++i) store.insert({i % 9, 1}, std::make_shared<int>(), {});
  EXPECT_EQ(store.find({0, 0}), held);
  const WeightStore::Bytes again = store.insert({1, 1}, std::make_shared<int>(), {});
  EXPECT_EQ(store.find({1, 1}), again);
}

TEST(Fingerprint, TellsWhereOneListEndsAndNoticesEveryByte) {
  const auto of = [](std::string_view a, std::string_view b) {
    return Fingerprint().add_lists(a, b).digest();
  };
  EXPECT_EQ(of("ab", "c"), of("ab", "c"));
  EXPECT_NE(of("ab", "c"), of("a", "bc"));
  const std::string text(1100, 'x');
  for (size_t i = 0; i < text.size(); ++i) {
    std::string other = text;
    other[i] = 'y';
    ASSERT_NE(of(other.substr(0, 400), other.substr(400)),
              of(text.substr(0, 400), text.substr(400)));
  }
}

}  // namespace
}  // namespace linnet
