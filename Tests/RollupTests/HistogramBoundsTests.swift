import Testing

@testable import WeirRollup

@Test(arguments: [0, 1, 2, 3, 7, 8, 44, 256])
func `a value is in the bucket of the first bound that is not below it`(count: Int) {
    let bounds = (0..<count).map { Double($0) - 2 }
    for value in stride(from: -3.0, through: Double(count), by: 0.5) {
        #expect(bounds.bucket(of: value) == bounds.firstIndex { value <= $0 })
    }
}
